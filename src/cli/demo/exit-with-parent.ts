// Loaded ahead of each program that the demo starts, so that none outlives it however it ends.
process.on("disconnect", () => process.exit());
process.channel?.unref();
