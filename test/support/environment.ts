/**
 * This process's environment for a program that a test starts, without the variables that match. Node reads every
 * certificate at each start while NODE_EXTRA_CA_CERTS is set, so only a program that may download the model keeps that.
 */
export function inheritEnvironment(without: RegExp, { downloads = false } = {}): NodeJS.ProcessEnv {
  const isKept = (name: string) => !without.test(name) && (downloads || name !== "NODE_EXTRA_CA_CERTS");
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => isKept(name)));
}
