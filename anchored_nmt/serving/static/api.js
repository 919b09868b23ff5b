// Requests to the server. A failure is an Error whose message is for the person.

// The token leaves the address bar, so that it is not copied or shown along with the address.
const given = new URLSearchParams(location.hash.slice(1)).get("token");
if (given) {
  sessionStorage.setItem("token", given);
  history.replaceState(null, "", location.pathname);
}
addEventListener("hashchange", () => location.reload());

export async function ask(path, fields, method = fields ? "POST" : "GET") {
  const token = sessionStorage.getItem("token");
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const body = fields && new FormData();
  for (const [name, value] of Object.entries(fields ?? {})) body.append(name, value);
  const response = await fetch(`api/${path}`, { method, headers, body }).catch(() => {
    throw new Error("The server does not answer. Keep this page open, and try again once the server is running.");
  });
  if (response.ok) return response;
  if (response.status === 403) throw new Error("Open this page by the whole address that the server printed.");
  const failure = await response.json().catch(() => ({ error: response.statusText }));
  throw new Error(failure.error);
}

export async function askJson(...request) {
  return (await ask(...request)).json();
}
