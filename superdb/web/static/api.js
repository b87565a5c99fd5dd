// Calls to the server. Addresses are relative, so each one carries the link's token.

export function address(path, query = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  return `api/${path}?${new URLSearchParams(given)}`;
}

export async function request(method, path, query, body) {
  const response = await fetch(address(path, query), { method, body }).catch(() => {
    throw new Error("superdb isn't answering. Check that `superdb serve` is still running.");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({
    error: "superdb failed. The terminal that runs `superdb serve` says why.",
  }));
  throw Object.assign(new Error(error), { status: response.status });
}

export const json = async (...call) => (await request(...call)).json();
