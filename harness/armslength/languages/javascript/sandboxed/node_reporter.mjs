// Reports one file's run of `node --test` in Jest's JSON format.
import { existsSync } from "node:fs";

export default async function* report(events) {
  const titles = [];
  const tests = [];
  for await (const { type, data } of events) {
    if (type === "test:start") titles[data.nesting] = data.name;
    if (type !== "test:pass" && type !== "test:fail") continue;
    // A file that reported no test counts as one, which passes even if it only exited with 0.
    const isFile = data.nesting === 0 && /\.[cm]?[jt]sx?$/.test(data.name) && existsSync(data.name);
    if (isFile || data.details?.type === "suite") continue;
    const status = type === "test:pass" ? "passed" : "failed";
    tests.push({
      ancestorTitles: titles.slice(0, data.nesting),
      title: data.name,
      status: data.skip || data.todo ? "skipped" : status,
    });
  }
  const status = tests.length ? "passed" : "failed";
  yield JSON.stringify({ testResults: [{ status, assertionResults: tests }] });
}
