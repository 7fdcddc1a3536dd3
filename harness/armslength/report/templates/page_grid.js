
/** A click on a rule opens the trials that broke it, in turn: the arm's, and then the control's. */
function setUpRules(grid, walk) {
  function brokeIt(rule, arms, others) {
    const stops = [];
    for (const mark of grid.querySelectorAll(`[data-broke~="${rule}"]`)) {
      const arm = mark.closest("td").cellIndex - 1;
      if (!arms.includes(arm)) continue;
      const position = [...mark.parentElement.children].indexOf(mark);
      stops.push({ row: mark.closest("tr"), arm, position, other: others[0], marked: rule });
    }
    return stops;
  }

  function follow({ target }) {
    const link = target.closest("[data-rule]");
    if (!link) return;
    const arms = link.dataset.arms.split(" ").map(Number);
    const controls = link.dataset.controls.split(" ").map(Number);
    const rule = Number(link.dataset.rule);
    walk([...brokeIt(rule, arms, controls), ...brokeIt(rule, controls, arms)]);
  }

  addEventListener("click", (event) => {
    const isSelecting = event.target.matches("mark") && !getSelection().isCollapsed;
    if (!isSelecting) follow(event);
  });
  addEventListener("keydown", (event) => {
    if (!["Enter", " "].includes(event.key) || !event.target.dataset.rule) return;
    event.preventDefault();
    follow(event);
  });
}

function setUpGrid(grid) {
  const rows = [...grid.tBodies[0].rows];
  const armNames = [...grid.querySelectorAll("[data-arm]")].map((heading) => heading.dataset.arm);
  const control = (grid.querySelector("[data-control]")?.cellIndex ?? 1) - 1;
  const viewer = setUpViewer(control, armNames, writeAddress);
  const walk = setUpTrail(viewer);
  const tools = { find: byId("search"), show: byId("kind"), order: byId("order") };
  setUpRules(grid, walk);
  let visible = rows;
  let current;

  // The whole grid is one stop for the Tab key.
  function rest(button) {
    if (!button) return;
    if (current) current.tabIndex = -1;
    (current = button).tabIndex = 0;
  }

  /** The arm that the filter is about, if it is about one. */
  const chosenArm = () => tools.show.selectedOptions[0]?.dataset.column;

  function sorted() {
    const direction = { losses: 1, gains: -1 }[tools.order.value];
    if (!direction) return rows;
    const rank = (row) => {
      const gaps = row.dataset.gaps.split(" ").map((gap) => direction * gap);
      const others = gaps.filter((_, arm) => arm !== control);
      return gaps[chosenArm()] ?? Math.min(...others);
    };
    return rows.toSorted((a, b) => rank(a) - rank(b));
  }

  function filter() {
    const [text, kind] = [tools.find.value.trim().toLowerCase(), tools.show.value];
    const inOrder = sorted();
    for (const row of rows) {
      const isNamed = row.cells[0].textContent.toLowerCase().includes(text);
      row.hidden = !(isNamed && (!kind || row.dataset.kinds.split(" ").includes(kind)));
    }
    // Moving a row would take the keyboard's focus from it.
    const body = grid.tBodies[0];
    if (inOrder.some((row, index) => row !== body.rows[index])) body.append(...inOrder);
    visible = inOrder.filter((row) => !row.hidden);
    const count = `${visible.length} of ${rows.length} tasks`;
    const terms = [kind && tools.show.selectedOptions[0].text, text && `"${text}"`];
    const printed = `The grid is filtered to ${count}: ${terms.filter(Boolean).join(", ")}.`;
    byId("shown").value = text || kind ? count : "";
    byId("filtered").textContent = text || kind ? printed : "";
    rest(visible[0]?.cells[Number(chosenArm() ?? 0) + 1].querySelector("button"));
  }

  /** Among the tasks that an arm lost, its trial opens at the step to read first. */
  function openTrial(wanted) {
    const isLoss = tools.show.value === `worse-${wanted.arm}` && visible.includes(wanted.row);
    if (!isLoss || (wanted.marked ?? LOSS) !== LOSS) return viewer.open(wanted);
    const stops = visible.map((row) => ({ row, arm: wanted.arm, marked: LOSS }));
    walk(stops, visible.indexOf(wanted.row), { ...wanted, marked: LOSS });
  }

  function writeAddress({ isNewStop = false } = {}) {
    const fields = Object.entries(tools).map(([name, tool]) => [name, tool.value]);
    fields.push(...Object.entries(viewer.address()));
    const given = fields.filter(([, value]) => value !== undefined && value !== "");
    const address = String(new URLSearchParams(given));
    if (address === location.hash.slice(1)) return;
    history[isNewStop ? "pushState" : "replaceState"](null, "", `#${address}`);
  }

  function readAddress() {
    const given = new URLSearchParams(location.hash.slice(1));
    for (const [name, tool] of Object.entries(tools)) {
      tool.value = given.get(name) ?? "";
      if (tool.selectedIndex === -1) tool.value = "";
    }
    filter();
    const row = rows.find((each) => taskOf(each) === given.get("task"));
    if (!row) {
      if (given.has("task")) byId("shown").value = `There is no task ${given.get("task")} here.`;
      return viewer.close();
    }
    const other = armNames.indexOf(given.get("beside"));
    const mark = given.get("mark") ?? undefined;
    openTrial({
      row,
      arm: Math.max(armNames.indexOf(given.get("arm")), 0),
      repeat: given.get("repeat"),
      other: other < 0 ? undefined : other,
      otherRepeat: given.get("its-repeat"),
      tab: given.get("tab"),
      marked: /^\d+$/.test(mark) ? Number(mark) : mark === LOSS ? LOSS : undefined,
      isFromAddress: true,
    });
  }

  function showTasks(kind) {
    tools.show.value = kind;
    if (chosenArm()) tools.order.value = kind.startsWith("worse") ? "losses" : "gains";
    filter();
    writeAddress({ isNewStop: true });
  }

  grid.onclick = (event) => {
    const button = event.target.closest("button");
    if (!button) return;
    rest(button);
    const trials = button.querySelectorAll("i:not(.pending, .absent)");
    const position = [...trials].indexOf(event.target);
    const arm = button.parentElement.cellIndex - 1;
    openTrial({ row: button.closest("tr"), arm, position: position < 0 ? undefined : position });
  };
  grid.onkeydown = (event) => {
    const cell = event.target.closest("td");
    if (!cell || !ARROWS[event.key] || event.altKey || event.metaKey) return;
    event.preventDefault();
    const [down, across] = ARROWS[event.key];
    const row = visible[visible.indexOf(cell.parentElement) + down];
    rest(row?.cells[cell.cellIndex + across]?.querySelector("button"));
    current.focus();
  };
  tools.find.oninput = tools.order.onchange = () => {
    filter();
    writeAddress();
  };
  tools.show.onchange = () => showTasks(tools.show.value);
  for (const link of document.querySelectorAll("[data-show]")) {
    link.onclick = () => {
      tools.find.value = "";
      showTasks(link.dataset.show);
      byId("trials").scrollIntoView();
      current.focus({ preventScroll: true });
    };
  }
  addEventListener("popstate", readAddress);
  readAddress();
  if (location.hash.includes("=")) byId("trials").scrollIntoView();
}

if (byId("grid")) setUpGrid(byId("grid"));
