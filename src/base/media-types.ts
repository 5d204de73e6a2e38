export const JSON_TYPE = /^[^;]*[/+]json\s*(;|$)/i;
export const JSON_PATCH = "application/json-patch+json";
export const URLENCODED = "application/x-www-form-urlencoded";
export const MULTIPART = "multipart/form-data";
export const OCTET_STREAM = "application/octet-stream";

/** A media type in lower case, without its parameters. */
export function essenceOf(type: string): string {
  return (type.split(";")[0] as string).trim().toLowerCase();
}

export function isFormType(type: string): boolean {
  return [URLENCODED, MULTIPART].includes(essenceOf(type));
}
