// A change goes to the browser's storage first, and leaves it only when the server has saved it.
const $ = (id) => document.getElementById(id);
const choices = [...document.querySelectorAll("[data-choice]")];
const WORDS = { A: "A is better", B: "B is better", tie: "tie" };
const DOWN = "The server is not answering. Run the same armslength judge command again.";
const DONE = "done";

let state = null; // as the server last gave it
let shown = null; // the pair on the screen, which is the only one that a choice can go to
let trouble = "";
let turn = 0; // a later move cancels an earlier one

// One entry for each field of each pair, so that two tabs do not write over each other.
const unsent = {
  prefix: `unsent ${location.pathname} `,
  memory: new Map(), // where storage is full or forbidden
  all() {
    let stored = [];
    try {
      stored = Object.entries(localStorage).filter(([key]) => key.startsWith(this.prefix));
    } catch {}
    const entries = stored.map(([key, value]) => [key.slice(this.prefix.length), value]);
    return new Map([...entries, ...this.memory]);
  },
  put(key, value) {
    try {
      localStorage.setItem(this.prefix + key, value);
      this.memory.delete(key);
    } catch {
      this.memory.set(key, value);
    }
  },
  drop(key, sent) {
    if (this.all().get(key) !== sent) return; // changed again meanwhile
    this.memory.delete(key);
    try {
      localStorage.removeItem(this.prefix + key);
    } catch {}
  },
};

function votes() {
  const waiting = state.locked ? new Map() : unsent.all();
  return new Map(state.pairs.map((id) => [id, {
    choice: waiting.get(`${id} choice`) ?? state.votes[id]?.choice,
    note: waiting.get(`${id} note`) ?? state.votes[id]?.note ?? "",
    unsaved: waiting.has(`${id} choice`) || waiting.has(`${id} note`),
  }]));
}

async function ask(path, change) {
  const headers = { "Content-Type": "application/json" };
  const options = change && { method: "POST", headers, body: JSON.stringify(change) };
  let response, text;
  try {
    response = await fetch(path, options);
    text = await response.text();
  } catch {
    throw new Error(DOWN);
  }
  if (!response.ok) throw new Error(text);
  return text;
}

// One at a time across tabs, so that an older change never lands after a newer one.
function sync() {
  return navigator.locks.request(unsent.prefix, exchange).catch(exchange); // no storage, no locks
}

async function exchange() {
  try {
    state = JSON.parse(await ask("state"));
    while (!state.locked && unsent.all().size) {
      const [[key, value]] = unsent.all();
      const [pair, field] = key.split(" ");
      state = JSON.parse(await ask("vote", { pair, [field]: value.toWellFormed() }));
      unsent.drop(key, value);
    }
    trouble = "";
  } catch (error) {
    trouble = error.message;
  }
  draw();
}

function write(id, text) {
  if ($(id).textContent !== text) $(id).textContent = text; // or a screen reader repeats it
}

const isInFrame = () => document.activeElement?.tagName === "IFRAME";

function draw() {
  $("framed").hidden = !isInFrame();
  const waiting = unsent.all().size;
  const changes = `${waiting} unsaved change${waiting === 1 ? "" : "s"}`;
  const kept = unsent.memory.size ? "Keep this page open" : "Kept in this browser";
  let warning = trouble && trouble + (waiting ? ` ${kept}, to be sent then: ${changes}.` : "");
  if (state?.locked) {
    warning = "The run was unblinded, so the choices are locked.";
    if (waiting) warning += ` Too late to count: ${changes}.`;
  }
  write("trouble", warning);
  $("trouble").hidden = !warning;
  if (!state) return;

  const all = votes();
  const at = state.pairs.indexOf(shown);
  const judged = [...all.values()].filter((vote) => vote.choice).length;
  const who = state.judge === "person" ? "" : ` by ${state.judge}`;
  write("place", at < 0 ? "" : `Pair ${at + 1} of ${all.size}`);
  write("progress", `${judged} of ${all.size} judged${who}`);
  write("saved", !waiting ? (judged ? "Saved" : "") : warning ? "Unsaved" : "Saving…");
  $("saved").className = !waiting ? "" : warning ? "unsaved" : "saving";
  $("rehearsal").hidden = !state.rehearsal;
  drawMarks(all);

  const vote = all.get(shown);
  for (const button of choices) {
    button.disabled = !vote || state.locked;
    button.setAttribute("aria-pressed", vote?.choice === button.dataset.choice);
  }
  $("pair").dataset.chosen = vote?.choice ?? "";
  $("note").disabled = !vote || state.locked;
  if (document.activeElement !== $("note") || !document.hasFocus()) $("note").value = vote?.note ?? "";
  $("back").disabled = !neighbour(-1);
  $("next").disabled = !neighbour(1);

  $("pair").hidden = shown === DONE;
  $("done").hidden = shown !== DONE;
  $("wait").hidden = !waiting || state.locked;
  $("finish").hidden = waiting > 0 || state.locked;
  $("here").hidden = !state.unblind;
  $("away").hidden = Boolean(state.unblind);
  write("unblind", state.unblind ?? "");
}

function drawMarks(all) {
  const marks = $("marks");
  while (marks.children.length < all.size) marks.append(document.createElement("button"));
  [...all].forEach(([id, vote], index) => {
    const mark = marks.children[index];
    mark.title = `Pair ${index + 1}: ${WORDS[vote.choice] ?? "not judged"}${vote.unsaved ? ", unsaved" : ""}`;
    mark.className = vote.unsaved && trouble ? "unsaved" : vote.choice ? "judged" : "";
    mark.tabIndex = -1; // the arrow keys do this
    mark.setAttribute("aria-current", id === shown);
    mark.onclick = () => show(id);
  });
}

function nextUnjudged() {
  const all = votes();
  const from = state.pairs.indexOf(shown) + 1;
  const round = [...state.pairs.slice(from), ...state.pairs.slice(0, from)];
  return round.find((id) => !all.get(id).choice) ?? DONE;
}

function neighbour(step) {
  if (shown === DONE) return step < 0 ? state.pairs.at(-1) : undefined;
  const to = state.pairs[state.pairs.indexOf(shown) + step] ?? (step > 0 && nextUnjudged());
  return to === shown ? undefined : to;
}

// With the server down it stays where it is: a pair without its files must not be judged.
async function show(id) {
  if (!id) return;
  const mine = ++turn;
  try {
    const html = id === DONE ? "" : await ask(`pairs/${id}`);
    if (mine !== turn) return;
    $("note").blur();
    $("pair").innerHTML = html;
    shown = id;
    draw();
    $(id === DONE ? "done" : "pair").focus({ preventScroll: true });
    scrollTo(0, 0);
  } catch (error) {
    trouble = error.message;
    draw();
  }
}

async function choose(choice) {
  if (choices[0].disabled) return;
  const mine = ++turn;
  unsent.put(`${shown} choice`, choice);
  $("note").blur();
  draw();
  // The pause is for seeing which was chosen.
  await Promise.all([sync(), new Promise((resume) => setTimeout(resume, 250))]);
  if (mine === turn && !trouble && !state.locked) show(nextUnjudged());
}

const KEYS = {
  a: () => choose("A"),
  b: () => choose("B"),
  t: () => choose("tie"),
  n: () => $("note").focus(),
  arrowleft: () => $("back").click(),
  arrowright: () => $("next").click(),
};

addEventListener("keydown", (event) => {
  if (event.target === $("note")) {
    if (event.key === "Escape" && !event.isComposing) $("note").blur();
    return;
  }
  // An enlarged output hides the choices, and a key is likely meant for it.
  const close = document.querySelector(".large .enlarge");
  if (close) return event.key === "Escape" && close.click();
  const action = KEYS[event.key.toLowerCase()];
  if (!action || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
});
for (const button of choices) button.onclick = () => choose(button.dataset.choice);
$("back").onclick = () => state && show(neighbour(-1));
$("next").onclick = () => state && show(neighbour(1));
$("note").onfocus = () => turn++;

let typing;
$("note").oninput = () => {
  unsent.put(`${shown} note`, $("note").value);
  draw();
  clearTimeout(typing);
  typing = setTimeout(sync, 300);
};
$("pair").onclick = ({ target }) => {
  if (!target.matches(".enlarge")) return;
  const file = target.closest(".file");
  file.querySelector("details").open = true;
  target.textContent = file.classList.toggle("large") ? "Close" : "Enlarge";
};
for (const name of ["blur", "focus"]) addEventListener(name, () => setTimeout(draw));
// A click on a link in a PDF would take the whole tab away, and no header prevents that.
addEventListener("beforeunload", (event) => {
  if (unsent.memory.size || isInFrame()) event.preventDefault();
});

for (;;) {
  await sync();
  if (state && !shown) await show(nextUnjudged());
  await new Promise((resume) => setTimeout(resume, 1000));
}
