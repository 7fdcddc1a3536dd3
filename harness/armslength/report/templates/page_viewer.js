
/** The two panes. `changed` is called whenever what they show has a new address. */
function setUpViewer(control, armNames, changed) {
  const viewer = byId("viewer");
  const tabs = [...viewer.querySelectorAll("[role=tab]")];
  const panes = [...viewer.querySelectorAll(".pane")].map((element) => ({
    element,
    arm: element.querySelector(".arm"),
    repeat: element.querySelector(".repeat"),
    outcome: element.querySelector(".outcome"),
    content: element.querySelector(".content"),
  }));
  let arms = [];
  let tab = tabs[0];
  let marked; // a rule's number, or LOSS: whose evidence is marked
  let openings = 0;
  const trialIn = (pane) => arms[pane.arm.selectedIndex]?.[pane.repeat.selectedIndex];

  function draw(pane) {
    const trial = trialIn(pane);
    const finding = findingOf(trial, marked);
    pane.outcome.textContent = finding ? `Rule ${finding.title.toLowerCase()}` : "";
    pane.content.replaceChildren(...drawTrial(trial, tab.dataset.tab, marked));
    pane.element.scrollTop = 0;
    const cited = pane.content.querySelector(".cited");
    if (cited) {
      const top = cited.getBoundingClientRect().top - pane.element.getBoundingClientRect().top;
      pane.element.scrollTop = top - pane.element.clientHeight / 3;
    }
    byId("masked").hidden = !MASK.test(byId("panes").textContent);
  }

  function choose(pane, arm, position) {
    const options = arms[arm].map(({ repeat, state }) => new Option(`#${repeat}: ${state}`));
    pane.arm.selectedIndex = arm;
    pane.repeat.replaceChildren(...options);
    pane.repeat.selectedIndex = Math.max(Math.min(position, options.length - 1), 0);
    pane.repeat.hidden = !options.length;
    draw(pane);
  }

  function select(chosen) {
    tab = chosen;
    for (const each of tabs) {
      each.setAttribute("aria-selected", each === tab);
      each.tabIndex = each === tab ? 0 : -1;
    }
    byId("panes").setAttribute("aria-labelledby", tab.id);
    if (viewer.open) tab.scrollIntoView({ block: "nearest" });
    panes.forEach(draw);
  }

  tabs.forEach((each, index) => {
    each.onclick = () => {
      select(each);
      changed();
    };
    each.onkeydown = (event) => {
      const step = ARROWS[event.key]?.[1];
      if (!step) return;
      event.preventDefault();
      tabs.at((index + step) % tabs.length).click();
      tab.focus();
    };
  });
  for (const pane of panes) {
    pane.arm.onchange = () => choose(pane, pane.arm.selectedIndex, pane.repeat.selectedIndex);
    pane.repeat.onchange = () => draw(pane);
    pane.element.onchange = () => {
      // The trail speaks of the first pane's trial, and would be untrue of another.
      if (pane === panes[0]) byId("trail").hidden = true;
      changed();
    };
    pane.content.onclick = ({ target }) => {
      if (!target.dataset.evidence) return;
      if (marked !== Number(target.dataset.evidence)) byId("trail").hidden = true;
      marked = Number(target.dataset.evidence);
      byId(`tab-${target.dataset.tab}`).click();
      pane.element.focus({ preventScroll: true });
    };
  }
  byId("close").onclick = () => viewer.close();
  viewer.onclose = () => changed({ isNewStop: true });
  select(tab);

  /** What to say of the first pane's trial, and the tab that shows it. */
  function evidence() {
    const trial = trialIn(panes[0]);
    if (marked === LOSS) return trial?.loss;
    const finding = findingOf(trial, marked);
    if (finding?.state !== "broken") return undefined;
    const [[name] = ["rules"]] = evidenceFor(trial, finding);
    return { title: `Broken: ${ruleTitle(marked)}`, reason: finding.reason, tab: name };
  }

  function showEvidence({ place, hasOthers }) {
    const found = evidence();
    byId("trail").hidden = !found;
    if (!found) return;
    const arm = panes[0].arm.selectedOptions[0].text;
    byId("trail-rule").textContent = found.title;
    byId("trail-reason").textContent = found.reason;
    byId("trail-place").textContent = place ? `${place.at} of ${place.count}, ${arm}` : arm;
    byId("previous").hidden = byId("next").hidden = !hasOthers;
    select(byId(`tab-${found.tab}`));
  }

  /** The positions of two trials that show how the arms differ. The first may be given. */
  function contrasting(arm, other, given) {
    const graded = (trials) => trials.filter((trial) => trial.value !== null);
    const mean = (trials) => trials.reduce((sum, trial) => sum + trial.value, 0) / trials.length;
    const [ours, theirs] = [graded(arms[arm]), graded(arms[other])];
    const direction = mean(ours) > mean(theirs) ? -1 : 1;
    const [extreme] = ours.toSorted((a, b) => direction * (a.value - b.value));
    const first = given ?? Math.max(arms[arm].indexOf(extreme), 0);
    const value = arms[arm][first]?.value ?? null;
    const distance = (trial) => (value === null ? 0 : Math.abs(trial.value - value));
    const [furthest] = theirs.toSorted((a, b) => distance(b) - distance(a));
    if (furthest && distance(furthest)) return [first, arms[other].indexOf(furthest)];
    return [first, other === arm ? Number(first === 0) : first];
  }

  function positionOf(arm, repeat) {
    const position = arms[arm].findIndex((trial) => String(trial.repeat) === repeat);
    return position < 0 ? undefined : position;
  }

  /** `wanted` has the row and the arm. All else has a default. */
  async function open(wanted) {
    const { row, arm } = wanted;
    const opening = ++openings;
    try {
      const unpacked = await unpack(row.dataset.index);
      if (opening !== openings) return; // a later click has overtaken it
      arms = unpacked;
    } catch {
      const cause = "the file is damaged, or the browser too old";
      byId("shown").value = `${taskOf(row)} cannot be opened: ${cause}.`;
      return;
    }
    const other = wanted.other ?? (arm === control ? (arm + 1) % arms.length : control);
    const given = wanted.position ?? positionOf(arm, wanted.repeat);
    const [first, second] = contrasting(arm, other, given);
    const wasOpen = viewer.open;
    marked = wanted.marked;
    byId("task").textContent = taskOf(row);
    choose(panes[0], arm, first);
    if (panes[1]) choose(panes[1], other, positionOf(other, wanted.otherRepeat) ?? second);
    if (!wasOpen) viewer.showModal();
    byId("panes").scrollLeft = 0;
    showEvidence(wanted);
    const named = tabs.find((each) => each.dataset.tab === wanted.tab);
    if (named) select(named);
    if (!wasOpen) tab.focus();
    changed({ isNewStop: !wasOpen && !wanted.isFromAddress });
  }

  function address() {
    if (!viewer.open) return {};
    const [first, second] = panes;
    return {
      task: byId("task").textContent,
      arm: armNames[first.arm.selectedIndex],
      repeat: trialIn(first)?.repeat,
      beside: second && armNames[second.arm.selectedIndex],
      "its-repeat": second && trialIn(second)?.repeat,
      tab: tab.dataset.tab,
      mark: marked,
    };
  }

  function close() {
    openings++;
    viewer.close();
  }

  return { open, close, address };
}

/** Returns the function that starts a walk through some trials, with Previous and Next. */
function setUpTrail(viewer) {
  let stops = [];
  let at = 0;

  function go(index, more) {
    at = (index + stops.length) % stops.length;
    const ofArm = stops.filter((stop) => stop.arm === stops[at].arm);
    const place = { at: ofArm.indexOf(stops[at]) + 1, count: ofArm.length };
    viewer.open({ ...stops[at], ...more, place, hasOthers: stops.length > 1 });
  }

  byId("previous").onclick = () => go(at - 1);
  byId("next").onclick = () => go(at + 1);
  return (given, start = 0, more = {}) => {
    stops = given;
    go(start, more);
  };
}
