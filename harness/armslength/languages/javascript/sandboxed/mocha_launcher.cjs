// Runs mocha with the project's settings on just the given files. Its own command line can only
// add files to those that the settings name.
const { spawnSync } = require("node:child_process");
const { existsSync, writeFileSync } = require("node:fs");
const path = require("node:path");

const job = JSON.parse(process.argv[2]);
const mocha = path.dirname(require.resolve("mocha/package.json", { paths: [process.cwd()] }));
const loaders = ["js", "cjs"].map((suffix) => path.join(mocha, `lib/cli/options.${suffix}`));
const options = require(loaders.find(existsSync)).loadOptions(job.arguments);

const unwanted =
  /^(_|spec|config|package|opts|bail|watch.*|parallel|f?grep|invert|forbid.*|reporter.*|inspect.*)$/;
const settings = Object.fromEntries(Object.entries(options).filter(([key]) => !unwanted.test(key)));
settings.exit = true;
settings.reporter = path.join(__dirname, "mocha_reporter.cjs");
settings["reporter-option"] = [`report=${job.report}`];
const isSetup = (spec) => /(^|\/)[\w-]*(setup|helper|bootstrap)s?\.\w+$/.test(spec);
const loadedFirst = [settings.file ?? [], options._.filter(isSetup)].flat();
if (loadedFirst.length) settings.file = loadedFirst;
if (job.grep) settings.grep = job.grep;
const settingsFile = `${job.report}.mocharc.json`;
writeFileSync(settingsFile, JSON.stringify(settings));

// Mocha passes on to Node.js those of its flags that are meant for it.
const flags = [...job.nodeFlags, "--no-package", "--config", settingsFile];
const { error } = spawnSync(job.program, [...job.files, ...flags], { stdio: "inherit" });
if (error) throw error;
