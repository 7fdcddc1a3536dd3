const POLL_MS = 400;
const TOAST_MS = 2000;

function toast(text) {
  const note = element("p", text);
  $("toasts").append(note);
  setTimeout(() => note.remove(), TOAST_MS);
}

async function poll(id, table) {
  const { state } = await api("exports/state", { id });
  if (state === "running") return setTimeout(poll, POLL_MS, id, table);
  toast(state === "done" ? `${table} exported` : `${table} could not be exported`);
  $("export").disabled = false;
}

$("export").onclick = async () => {
  const table = $("table").value;
  $("export").disabled = true;
  const { id } = await api("exports", { table });
  poll(id, table);
};
