// Choosing a scan, and showing what was found in it.

import { $, call, element, formOf, reporting, tell, useToken } from "./client.js";
import { listPeople, useScan } from "./people.js";
import { show } from "./viewer.js";

const FILE_TITLES = {
  ".json": "Report",
  ".ply": "Restored face",
  ".preview.png": "Preview",
  ".mask.png": "Occlusion mask",
  ".depth.png": "Restored depth",
  ".depth.npy": "Restored depth",
};
const status = $("status");
const upload = $("upload");
let newest = 0; // a reply to any earlier request is dropped
let take = 0;

const percent = (share) => `${Math.round(100 * share)}%`;
const words = (name) => name.replaceAll("_", " ");
const bytes = (base64) => Uint8Array.from(atob(base64), (letter) => letter.charCodeAt(0));

async function restore(getFields, remark = "") {
  const request = ++newest;
  tell(status, "Looking for the face…");
  useScan(null);
  show(null);
  $("findings").hidden = true;
  let fields, reply;
  try {
    fields = await getFields();
    reply = await call("restore", formOf({ ...fields, files: true, surfaces: true }));
  } catch (error) {
    if (request !== newest) return;
    $("settings").open = true;
    throw error;
  }
  if (request !== newest) return;
  const { surfaces, files, ...report } = reply;
  if (report.status !== "ok") throw new Error(report.reason);
  describe(report);
  offer(report, files);
  $("findings").hidden = false;
  useScan(fields);
  await show(surfaces);
  if (request !== newest) return;
  tell(status, `Restored ${report.source}${remark}.`);
  $("view").scrollIntoView({ block: "nearest" });
}

function describe(report) {
  const cover = report.is_occluded ? `${percent(report.occluded_fraction)} of the face is covered` : "The face is clear";
  $("summary").textContent = `${cover}. Quality ${report.quality.toFixed(2)} of 1.`;
  $("advice").replaceChildren(...[...report.advice, ...report.notes].map((line) => element("li", {}, line)));
  $("visibility").replaceChildren(
    ...Object.entries(report.visibility).map(([region, share]) =>
      element(
        "tr",
        {},
        element("th", { scope: "row" }, words(region)),
        element("td", {}, element("meter", { value: share, ariaHidden: true })),
        element("td", {}, percent(share)),
      ),
    ),
  );
}

function offer(report, files) {
  for (const link of $("downloads").querySelectorAll("a")) URL.revokeObjectURL(link.href);
  const stem = report.source.replace(/\.\w+(\.gz)?$/i, "");
  const contents = Object.entries(files).map(([suffix, base64]) => [suffix, bytes(base64)]);
  $("downloads").replaceChildren(
    ...[[".json", JSON.stringify(report, null, 2)], ...contents].map(([suffix, content]) => {
      const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
      const link = element("a", { href, download: stem + suffix }, `${FILE_TITLES[suffix] ?? "File"} (${suffix})`);
      return element("li", {}, link);
    }),
  );
}

function choose(input, file) {
  const holder = new DataTransfer();
  holder.items.add(file);
  input.files = holder.files;
}

const restoreUpload = reporting(status, async () => {
  const filled = [...new FormData(upload)].filter(([, value]) => value.name ?? value);
  if (upload.scan.files.length) await restore(() => Object.fromEntries(filled));
});
upload.onchange = upload.onsubmit = restoreUpload;

document.ondragover = (event) => event.preventDefault();
document.ondrop = (event) => {
  for (const file of event.dataTransfer.files) {
    const isIntrinsics = /\.(json|ya?ml|csv)$/i.test(file.name);
    choose(isIntrinsics ? upload.intrinsics : upload.scan, file);
    $("settings").open ||= isIntrinsics;
  }
  if (event.dataTransfer.files.length) restoreUpload(event);
};

$("example").onsubmit = reporting(status, async () => {
  const query = new URLSearchParams([...new FormData($("example")), ["take", take++]]);
  upload.scan.value = "";
  await restore(async () => {
    const fields = await call(`example?${query}`);
    return { ...fields, scan: new File([bytes(fields.scan)], `example-${query.get("person")}.png`) };
  }, ", a simulated person");
});

async function start() {
  const { cameras, covers } = await call("choices");
  upload.camera.length = 1;
  upload.camera.append(...cameras.map((name) => new Option(name)));
  $("example").cover.replaceChildren(...covers.map((name) => new Option(words(name), name, false, name === "hand")));
  await listPeople();
  tell(status, "Choose a scan or an example.");
}

$("sign-in").onsubmit = reporting(status, async ({ target }) => {
  useToken(target.token.value);
  target.reset();
  await start();
});
reporting(status, start)();
