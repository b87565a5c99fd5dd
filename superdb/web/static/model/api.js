// Calls to the server. Addresses are relative, so each one carries the link's token.

import { state, update } from "./state.js";

export class Disconnected extends Error {}

export function queryText(query) {
  return new URLSearchParams(Object.entries(query).filter(([, value]) => value != null && value !== "")).toString();
}

export const address = (path, query = {}) => `api/${path}?${queryText(query)}`;

export async function request(method, path, query, { body, signal } = {}) {
  const isJson = body && !(body instanceof Blob);
  const content = isJson ? { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } } : { body };
  const response = await fetch(address(path, query), { method, signal, ...content }).catch(() => null);
  signal?.throwIfAborted();
  if (!response || response.status === 403) {
    const connection = response ? "restarted" : "down";
    if (connection !== state.connection) update({ connection });
    throw new Disconnected("superdb isn't answering.");
  }
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({
    error: "superdb failed. The terminal that runs `superdb serve` says why.",
  }));
  throw Object.assign(new Error(error), { status: response.status });
}

export const json = async (...call) => (await request(...call)).json();
