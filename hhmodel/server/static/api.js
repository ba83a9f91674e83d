// Calls to the server. The token goes in a header, never in an address.

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export async function call(path, method = "GET", body = undefined) {
  const token = localStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(`api/${path}`, { method, body, headers });
  if (!response.ok) {
    const { detail } = await response.json().catch(() => ({ detail: response.statusText }));
    throw new Refusal(response.status, detail);
  }
  return response;
}

export const json = async (...request) => (await call(...request)).json();
export const text = async (...request) => (await call(...request)).text();
