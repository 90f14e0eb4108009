// Loaded into each Node.js or Bun process of a twin: notes from which lines of source each child is started.
// canary/runner/processes/origins.py reads the notes, and says what their names mean.
"use strict";
const childProcess = require("node:child_process");
const fs = require("node:fs");

const FRAMES_MAX = 30;
const folder = process.env.CANARY_STARTS;

function note(name) {
  const limit = Error.stackTraceLimit;
  try {
    Error.stackTraceLimit = FRAMES_MAX;
    const places = [...String(new Error().stack).matchAll(/(?:at |\()(file:\/\/)?(\/.*?):(\d+):(\d+)\)?$/gm)];
    const lines = places.map(([, isUrl, path, line, column]) => `${line} ${column} ${isUrl ? decodeURI(path) : path}\n`);
    fs.writeFileSync(`${folder}/${name}`, lines.join(""));
  } catch {
    // The harness must run as it would without this.
  } finally {
    Error.stackTraceLimit = limit;
  }
}

function noteEachChild(owner, name, pidOf) {
  const original = owner[name];
  owner[name] = function (...given) {
    const result = original.apply(this, given);
    note(pidOf(this, result));
    return result;
  };
}

function noteEachWait(owner, name) {
  const original = owner[name];
  owner[name] = function (...given) {
    note(`waits-${process.pid}`);
    return original.apply(this, given);
  };
}

if (folder) {
  noteEachChild(childProcess.ChildProcess.prototype, "spawn", (child) => child.pid);
  for (const name of ["spawnSync", "execSync", "execFileSync"]) noteEachWait(childProcess, name);
  if (globalThis.Bun) {
    noteEachChild(Bun, "spawn", (_, child) => child.pid);
    noteEachWait(Bun, "spawnSync");
  }
  require("node:module").syncBuiltinESMExports();
}
