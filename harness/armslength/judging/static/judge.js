// A change goes to the browser's storage first, and leaves it only when the server has saved it.
const $ = (id) => document.getElementById(id);
const choices = [...document.querySelectorAll("[data-choice]")];
const WORDS = { A: "A is better", B: "B is better", tie: "tie" };
const DOWN = "The server is not answering. Run the same armslength judge command again.";
const DONE = "done";
const NO_CHOICE = "none";

let state = null; // as the server last gave it
let shown = null; // the pair on the screen, which is the only one that a choice can go to
let trouble = "";
let turn = 0; // a later move cancels an earlier one
let isMoving = false; // the pair on the screen is about to be replaced
let hasJustChosen = false; // letters now write the reason, and choose nothing
let wasTyping = false; // the latest key in the note wrote something
let last = null; // the latest choice made in this tab: its pair, and the choice before it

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
  const choiceOf = (id) => {
    const choice = waiting.get(`${id} choice`) ?? state.votes[id]?.choice;
    return choice === NO_CHOICE ? null : choice;
  };
  return new Map(state.pairs.map((id) => [id, {
    choice: choiceOf(id),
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

function warningText(waiting) {
  const changes = `${waiting} unsaved change${waiting === 1 ? "" : "s"}`;
  if (state?.locked) {
    const locked = "The run was unblinded, so the choices are locked.";
    return waiting ? `${locked} ${changes} came too late to count.` : locked;
  }
  if (!trouble || !waiting) return trouble;
  if (unsent.memory.size) return `${trouble} Keep this page open, or ${changes} will be lost.`;
  return `${trouble} This browser has kept ${changes}, and will keep trying to save.`;
}

function drawSaveStatus(all, waiting, warning) {
  let text = "";
  let style = "";
  if (waiting && warning) {
    text = "Unsaved";
    style = "unsaved";
  } else if (waiting) {
    text = "Saving…";
    style = "saving";
  } else if ([...all.values()].some((vote) => vote.choice || vote.note)) {
    text = "Saved";
  }
  write("saved", text);
  $("saved").className = style;
}

function draw() {
  $("framed").hidden = !isInFrame();
  const waiting = unsent.all().size;
  const warning = warningText(waiting);
  write("trouble", warning);
  $("trouble").hidden = !warning;
  if (!state) return;

  const all = votes();
  const at = state.pairs.indexOf(shown);
  const judged = [...all.values()].filter((vote) => vote.choice).length;
  const who = state.judge === "person" ? "" : ` by ${state.judge}`;
  write("place", at < 0 ? "" : `Pair ${at + 1} of ${all.size}`);
  write("progress", `${judged} of ${all.size} judged${who}`);
  drawSaveStatus(all, waiting, warning);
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
  $("next").classList.toggle("due", Boolean(vote?.choice));
  drawLastChoice(all);

  $("pair").hidden = shown === DONE;
  $("done").hidden = shown !== DONE;
  $("wait").hidden = !waiting || state.locked;
  $("finish").hidden = waiting > 0 || state.locked;
  $("here").hidden = !state.unblind;
  $("away").hidden = Boolean(state.unblind);
  write("unblind", state.unblind ?? "");
  $("unfinished").hidden = $("without").hidden = !state.unfinished;
  write("all-judged", state.unfinished ? "Every finished pair is judged" : "Every pair is judged");
  write("lacking", `Pairs that lack a graded trial, and are not shown: ${state.unfinished}.`);
  write("resume", state.resume ?? "");
}

// What Undo would take back: the latest choice, or else that of the pair on the screen.
function undoable(all) {
  if (state.locked) return null;
  if (last && all.get(last.pair).choice) return last;
  return all.get(shown)?.choice ? { pair: shown, before: null } : null;
}

function drawLastChoice(all) {
  const change = undoable(all);
  $("undo").hidden = !change;
  let text = "";
  if (change) {
    const was = change.before ? ` (was: ${WORDS[change.before]})` : "";
    text = `Pair ${state.pairs.indexOf(change.pair) + 1}: ${WORDS[all.get(change.pair).choice]}${was}.`;
  }
  write("chosen", text);
  const isWriting = hasJustChosen || document.activeElement === $("note");
  $("keys-choosing").hidden = isWriting;
  $("keys-writing").hidden = !isWriting;
}

function drawMarks(all) {
  const marks = $("marks");
  while (marks.children.length < all.size) marks.append(document.createElement("button"));
  [...all].forEach(([id, vote], index) => {
    const mark = marks.children[index];
    mark.title = `Pair ${index + 1}: ${WORDS[vote.choice] ?? "not judged"}${vote.unsaved ? ", unsaved" : ""}`;
    mark.className = vote.choice ? "judged" : "";
    if (vote.unsaved && trouble) mark.className = "unsaved";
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
  let to = state.pairs[state.pairs.indexOf(shown) + step];
  if (!to && step > 0) to = nextUnjudged();
  return to === shown ? undefined : to;
}

// With the server down it stays where it is: a pair without its files must not be judged.
async function show(id) {
  if (!id) return;
  const mine = ++turn;
  isMoving = true;
  try {
    const html = id === DONE ? "" : await ask(`pairs/${id}`);
    if (mine !== turn) return;
    $("note").blur();
    $("pair").innerHTML = html;
    shown = id;
    hasJustChosen = false;
    draw();
    $(id === DONE ? "done" : "pair").focus({ preventScroll: true });
    scrollTo(0, 0);
  } catch (error) {
    trouble = error.message;
    draw();
  } finally {
    if (mine === turn) isMoving = false;
  }
}

// It never moves on by itself: a second click or key would be a vote on a pair that was not read.
function choose(choice) {
  if (choices[0].disabled || isMoving) return;
  const before = votes().get(shown).choice;
  if (choice !== before) last = { pair: shown, before };
  unsent.put(`${shown} choice`, choice);
  hasJustChosen = true;
  $("pair").focus({ preventScroll: true }); // or the space bar would press the button again
  draw();
  sync();
}

function undo() {
  const change = state && undoable(votes());
  if (!change) return;
  unsent.put(`${change.pair} choice`, change.before ?? NO_CHOICE);
  last = null;
  hasJustChosen = false;
  draw();
  sync();
  if (change.pair !== shown) show(change.pair);
}

const isSingleClick = (event) => event.detail < 2;

const KEYS = {
  a: () => choose("A"),
  b: () => choose("B"),
  t: () => choose("tie"),
  n: () => startWriting(),
  arrowleft: () => $("back").click(),
  arrowright: () => $("next").click(),
};

function keyInNote(event) {
  if (event.isComposing) return;
  const note = $("note");
  if (event.key === "Escape") {
    hasJustChosen = false;
    note.blur();
  }
  // Only straight after typing. One who is moving the caret could overshoot, and type a vote.
  const isFinished = wasTyping && note.selectionStart === note.value.length;
  wasTyping = false;
  const hasModifier = event.shiftKey || event.ctrlKey || event.metaKey || event.altKey;
  if (event.key === "ArrowRight" && isFinished && !hasModifier && votes().get(shown).choice) {
    $("next").click();
  }
}

// The key that was pressed then lands in the note, after what it has.
function startWriting() {
  const note = $("note");
  note.focus({ preventScroll: true });
  note.setSelectionRange(note.value.length, note.value.length);
}

addEventListener("keydown", (event) => {
  if (event.target === $("note")) return keyInNote(event);
  // An enlarged output hides the choices, and a key is likely meant for it.
  const close = document.querySelector(".large .enlarge");
  if (close) return event.key === "Escape" && close.click();
  const key = event.key.toLowerCase();
  if ((event.ctrlKey || event.metaKey) && key === "z" && !event.repeat) {
    event.preventDefault();
    return undo();
  }
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  if (key === "escape") {
    hasJustChosen = false;
    return draw();
  }
  const isText = /^\S$/u.test(event.key) || key === "dead" || key === "process";
  if (isText && (hasJustChosen || !KEYS[key])) return isMoving || startWriting();
  if (!KEYS[key]) return;
  event.preventDefault();
  KEYS[key]();
});
for (const button of choices) button.onclick = () => choose(button.dataset.choice);
$("back").onclick = (event) => state && isSingleClick(event) && show(neighbour(-1));
$("next").onclick = (event) => state && isSingleClick(event) && show(neighbour(1));
$("undo").onclick = (event) => isSingleClick(event) && undo();
$("note").onfocus = () => {
  turn++;
  isMoving = false;
  draw();
};
$("note").onblur = () => setTimeout(draw);

let typing;
$("note").oninput = () => {
  wasTyping = true;
  unsent.put(`${shown} note`, $("note").value);
  draw();
  clearTimeout(typing);
  typing = setTimeout(sync, 300);
};

function enlarge(file) {
  file.querySelector("details").open = true;
  file.querySelector(".enlarge").textContent = file.classList.toggle("large") ? "Close" : "Enlarge";
}

// A narrow screen shows one side at a time.
function switchTo(button) {
  const sides = button.closest(".sides");
  for (const each of button.parentElement.children) each.setAttribute("aria-pressed", each === button);
  sides.dataset.showing = button.dataset.show;
  if (sides.getBoundingClientRect().top < 0) scrollBy(0, sides.getBoundingClientRect().top);
}

$("pair").onclick = ({ target }) => {
  if (target.matches(".enlarge, .picture img")) enlarge(target.closest(".file"));
  if (target.dataset.show) switchTo(target);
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
