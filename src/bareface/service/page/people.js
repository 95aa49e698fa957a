// Enrolling, identifying and removing.

import { $, call, element, formOf, reporting, tell } from "./client.js";

const AT_ONCE = 50;
const answer = $("answer");
let scan = null; // the fields of the scan on show

export function useScan(fields) {
  scan = fields;
  $("with-scan").disabled = !scan;
  begin("");
}

export async function listPeople(offset = 0) {
  const { people, more } = await call(`list?offset=${offset}&limit=${AT_ONCE}`);
  if (!offset) $("enrolled").replaceChildren();
  $("enrolled").append(...people.map(row));
  $("more").hidden = !more;
}

function begin(text) {
  tell(answer, text);
  $("candidates").replaceChildren();
  $("force").hidden = true;
}

function row({ name, scans, usable }) {
  const remove = reporting(answer, async () => {
    if (!confirm(`Erase all that is stored of ${name}?`)) return;
    await call("remove", new URLSearchParams({ name })); // FormData would change line ends within a name
    begin(`Removed ${name}.`);
    await listPeople();
    $("people-title").focus();
  });
  return element(
    "li",
    {},
    element("bdi", {}, name),
    element("span", { className: "quiet" }, usable ? `${scans} scan${scans === 1 ? "" : "s"}` : "enrol again"),
    element("button", { type: "button", ariaLabel: `Remove ${name}`, onclick: remove }, "Remove"),
  );
}

$("identify").onclick = reporting(answer, async () => {
  const asked = scan;
  begin("Identifying…");
  const { decision, match, advice, candidates } = await call("identify", formOf(asked));
  if (asked !== scan) return;
  const undecided = decision === "no_match" ? "No match" : "Cannot decide";
  tell(answer, match === null ? `${[undecided, ...advice].join("; ")}.` : `Match: ${match}`, match === null);
  $("candidates").replaceChildren(
    ...candidates.map(({ name, score }) => element("li", {}, element("bdi", {}, name), `: ${score.toFixed(1)}`)),
  );
});

$("enroll").oninput = () => ($("force").hidden = true);
$("enroll").onsubmit = reporting(answer, async (event) => {
  const asked = scan;
  const given = Object.fromEntries(new FormData(event.target, event.submitter));
  begin("Enrolling…");
  try {
    const { name, added } = await call("enroll", formOf({ ...asked, ...given, name: given.name.trim() }));
    tell(answer, added ? `Enrolled ${name}.` : `${name} already has this scan.`);
  } catch (error) {
    $("force").hidden = error.cause?.status !== "refused" || asked !== scan;
    throw error;
  }
  await listPeople();
});

$("more").onclick = reporting(answer, () => listPeople($("enrolled").children.length));
