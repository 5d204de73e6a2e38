/** The OAuth client of `reach login`. It alone gets tokens that work beyond /mcp. */
export const CLI_CLIENT = { id: "reach-cli", callbackPath: "/callback" } as const;
