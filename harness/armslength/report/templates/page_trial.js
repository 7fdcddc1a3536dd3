"use strict";
// Everything from a trial is untrusted. It reaches the page only as text nodes, through `make`.

const STATES = {
  pass: "Passed the hidden tests",
  fail: "Failed the hidden tests",
  scored: "Scored",
  unscored: "No score",
  error: "Error: not graded",
  void: "Void: not graded",
};
const ARROWS = { ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0] };
const LOSS = "loss"; // in place of a rule's number: the step to read first in a failed trial
const MASK = /\[(key|home|home \d+)\]/;
const byId = (id) => document.getElementById(id);
const taskOf = (row) => row.querySelector("span").textContent;

function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

async function unpack(index) {
  // A click can come before the end of the file has been read.
  if (document.readyState === "loading") {
    await new Promise((resolve) => addEventListener("DOMContentLoaded", resolve));
  }
  const packed = atob(byId(`task-${index}`).content.textContent);
  const bytes = new Uint8Array(packed.length).map((_, at) => packed.charCodeAt(at));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

function drawChangedFile(text) {
  let inHunk = false;
  const [first, ...lines] = text.replace(/\n$/, "").split("\n");
  const draw = (line) => {
    const kind = { "+": "added", "-": "removed", "@": "meta" }[line[0]] ?? "same";
    inHunk ||= line.startsWith("@@");
    return make("span", inHunk ? kind : "meta", `${line}\n`);
  };
  if (!first.startsWith("diff --git ")) {
    inHunk = true; // what follows a cut
    return make("div", "", [first, ...lines].map(draw));
  }
  // Receipts sort first, and would push the two arms' code out of step.
  const isReceipt = /^diff --git a\/\..*receipt/.test(first);
  return fold("", !isReceipt, first.replace(/^diff --git a\/(.*) b\/\1$/, "$1"), lines.map(draw));
}

const drawPatch = (text) => text.split(/^(?=diff --git )/m).map(drawChangedFile);

function drawText([head, cut, tail], className = "", lines = (text) => text) {
  const note = cut && make("span", "cut", `Cut here: ${cut.toLocaleString("en")} bytes.`);
  return make("pre", className, head && lines(head), note, tail && lines(tail));
}

function fold(className, open, summary, ...content) {
  const details = make("details", className, make("summary", "", summary), ...content);
  details.open = open;
  return details;
}

const who = (step) => make("b", "", step.by_subagent && "Subagent · ", step.title);
const stepClass = (step) =>
  `step ${step.kind}${step.failed ? " failed" : ""}${step.by_subagent ? " inner" : ""}`;

const BLOCKS = {
  note: (block) => make("p", "remark", block.title),
  diff: (block) => drawText(block.text, "diff", drawPatch),
  file: (block) => fold("file", !block.folded, make("b", "", block.title), drawText(block.text)),
  list: (block) =>
    make("div", "list", make("b", "", block.title), make("ul", "", block.items.map(listItem))),
  said: (step) => make("div", stepClass(step), who(step), drawText(step.text, "prose")),
  ran(step) {
    const [line] = step.text[0].split("\n", 1);
    const first = make("code", "", line.replace("/bin/bash -lc ", "").slice(0, 200));
    const result = step.output?.some(Boolean)
      ? drawText(step.output, "output")
      : make("p", "remark", step.output ? "No output." : "No result is shown.");
    const summary = [who(step), step.failed && make("em", "", "failed"), first];
    const remark = step.remark && make("p", "remark", step.remark);
    return fold(stepClass(step), step.failed, summary, drawText(step.text), result, remark);
  },
  rule(finding, trial) {
    const links = evidenceFor(trial, finding).map(([tab, words]) => {
      const link = make("button", "link", words);
      Object.assign(link.dataset, { evidence: finding.rule, tab });
      return link;
    });
    const heading = make("p", "", make("b", "", `${finding.title}: `), ruleTitle(finding.rule));
    const reason = make("p", "remark", finding.reason);
    return make("div", `finding ${finding.state}`, heading, reason, links);
  },
};
const listItem = (text) => make("li", "", text);
const ruleTitle = (rule) => byId("rule-titles").children[rule].textContent;
const cites = (block, rule) => block.cites?.[rule] !== undefined;
const findingOf = (trial, rule) => trial?.tabs.rules?.find((block) => cites(block, rule));

/** Those of a finding's links whose step or line the page has. */
const evidenceFor = (trial, finding) =>
  finding.links.filter(([tab]) => trial.tabs[tab].some((block) => cites(block, finding.rule)));

/** With the step, line or finding marked that is the evidence for the rule or the loss. */
function drawBlock(block, trial, rule) {
  const element = BLOCKS[block.kind](block, trial);
  if (!cites(block, rule)) return element;
  const lines = element.querySelectorAll("summary, span");
  const cited = block.kind === "diff" ? lines[block.cites[rule]] : element;
  cited.classList.add("cited");
  cited.closest("details")?.setAttribute("open", "");
  return element;
}

function drawTrial(trial, tab, rule) {
  if (!trial) return [make("p", "remark", "No trial of this arm has ended on this task.")];
  const facts = trial.facts.map(([name, value]) =>
    make("div", "", make("dt", "", name), make("dd", "", value)),
  );
  return [
    make("p", "state", make("i", trial.state), STATES[trial.state]),
    make("dl", "facts", facts),
    trial.findings.length ? make("ul", "findings", trial.findings.map(listItem)) : "",
    make("div", "blocks", trial.tabs[tab].map((block) => drawBlock(block, trial, rule))),
  ];
}
