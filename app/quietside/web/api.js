import { byId } from "./dom.js";

let asking = null;

function askForKey() {
  const dialog = byId("key-dialog");
  asking ??= new Promise((resolve) => {
    dialog.returnValue = "";
    dialog.onclose = () => {
      asking = null;
      sessionStorage.setItem("key", byId("key").value.trim());
      resolve(dialog.returnValue === "ok");
    };
    dialog.showModal();
  });
  return asking;
}

export async function request(path, options = {}) {
  const headers = { "X-API-Key": sessionStorage.getItem("key") ?? "", ...options.headers };
  const reply = await fetch(`v1/${path}`, { ...options, headers }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("The server does not answer.");
  });
  if (reply.status === 401 && (await askForKey())) return request(path, options);
  if (reply.ok) return reply;
  const problem = await reply.json().catch(() => ({}));
  throw Object.assign(new Error(problem.detail ?? `The server answered ${reply.status}.`), { status: reply.status });
}

export const get = async (path, signal) => (await request(path, { signal })).json();

export async function post(path, body, signal) {
  const headers = { "Content-Type": "application/json" };
  return (await request(path, { method: "POST", headers, body: JSON.stringify(body), signal })).json();
}
