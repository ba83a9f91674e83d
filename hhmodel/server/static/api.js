// Calls to the server. The token goes in a header, never in an address.

// Status 0 means that nothing came back. `offers` are other uses for an input that was refused.
export class Refusal extends Error {
  constructor(status, { detail, offers = [] }) {
    super(detail);
    Object.assign(this, { status, offers });
  }
}

const SILENCE = { detail: "The server does not answer. Check your connection, or try again in a minute." };

// Gives the reply as a Blob. It is an XMLHttpRequest because fetch cannot report the progress of an upload.
export function call(path, { method = "GET", body, onprogress } = {}) {
  return new Promise((resolve, reject) => {
    const request = Object.assign(new XMLHttpRequest(), { responseType: "blob" });
    const token = localStorage.getItem("token") ?? "";
    request.open(method, `api/${path}`);
    // No token has other characters, and a header cannot carry them. Without it, the server asks again.
    if (/^[ -~]+$/.test(token)) request.setRequestHeader("Authorization", `Bearer ${token}`);
    if (onprogress) request.upload.onprogress = onprogress;
    request.onerror = () => reject(new Refusal(0, SILENCE));
    request.onload = async () => {
      const { status, response } = request;
      if (status < 300) return resolve(response);
      const fromProxy = status >= 502 ? SILENCE : { detail: `The server refused this, with status ${status}.` };
      reject(new Refusal(status, await response.text().then(JSON.parse).catch(() => fromProxy)));
    };
    request.send(body);
  });
}

export const text = async (...request) => (await call(...request)).text();
export const json = async (...request) => JSON.parse(await text(...request));
