// Import this module, not the package, to load undici on demand: a bundle gives a CommonJS package no named exports.
export { Agent, fetch, request } from "undici";
