// Talking to the service, and putting its words on the page. Text only ever becomes text nodes.

export const $ = (id) => document.getElementById(id);

let token = "";

export function useToken(given) {
  token = given.trim();
}

/** The JSON reply to a GET, or to a POST of `body`. A failure throws, with the reply as its `cause`. */
export async function call(route, body) {
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const response = await fetch(`v1/${route}`, { method: body ? "POST" : "GET", headers, body });
  $("sign-in").hidden = response.status !== 401 && response.status !== 403;
  const reply = await response.json().catch(() => ({ reason: `The service answered ${response.status}.` }));
  if (!response.ok) {
    throw new Error(response.status === 401 ? "Sign in with a valid token." : reply.reason, { cause: reply });
  }
  return reply;
}

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function tell(where, text, problem = false) {
  where.textContent = text;
  where.classList.toggle("problem", problem);
}

/** An event handler that shows whatever goes wrong in the element `where`. */
export function reporting(where, work) {
  return async (event) => {
    event?.preventDefault();
    try {
      await work(event);
    } catch (error) {
      tell(where, error.message, true);
    }
  };
}

export function formOf(fields) {
  const form = new FormData();
  for (const [name, value] of Object.entries(fields)) form.append(name, value);
  return form;
}
