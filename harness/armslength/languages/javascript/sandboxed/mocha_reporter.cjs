// Reports a run of mocha in Jest's JSON format, once it has ended.
const { writeFileSync } = require("node:fs");

module.exports = function (runner, options) {
  const { report } = options.reporterOption ?? options.reporterOptions;

  // A test may pass, and then fail from a callback. Its last result counts.
  const statuses = new Map();
  runner.on("pass", (test) => statuses.set(test, statuses.get(test) ?? "passed"));
  runner.on("pending", (test) => statuses.set(test, "skipped"));
  runner.on("fail", (test, error) => {
    statuses.set(test, "failed");
    console.log(`Failed: ${test.fullTitle()}\n${error?.stack ?? error}\n`);
  });
  runner.once("end", () => {
    const testResults = [];
    for (const [test, status] of statuses) {
      const assertionResults = [{ ancestorTitles: test.titlePath(), title: "", status }];
      const name = test.file ?? test.parent?.file;
      if (name) testResults.push({ name, assertionResults });
    }
    writeFileSync(report, JSON.stringify({ testResults }));
    console.log(`${runner.stats.passes} passed, ${runner.stats.failures} failed`);
  });
};
