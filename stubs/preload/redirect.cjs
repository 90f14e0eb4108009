// Loaded into each Node.js process of a case: where a real agent would be started, the stub of that name is.
"use strict";
const childProcess = require("node:child_process");
const fs = require("node:fs");
const path = require("node:path");

const { CANARY_STUBS: stubs, CANARY_REAL_AGENTS: pattern } = process.env;
const AGENT_NAME = /claude|codex|gemini|opencode/;

function stubFor(file) {
  if (typeof file !== "string" || !file.includes("/") || !AGENT_NAME.test(file)) return null;
  const real = new RegExp(pattern).exec(fs.existsSync(file) ? fs.realpathSync(file) : file);
  return real && path.join(stubs, AGENT_NAME.exec(real[0])[0]);
}

// The agent is the program itself, or the script that an interpreter is given.
function redirected(file, args) {
  if (stubFor(file)) return [stubFor(file), args];
  const at = args.findIndex((word) => !String(word).startsWith("-"));
  const isInterpreter = /(^|\/)(node|bun|deno)$/.test(file);
  return isInterpreter && stubFor(args[at]) ? [stubFor(args[at]), args.slice(at + 1)] : [file, args];
}

if (stubs && pattern) {
  const { spawn } = childProcess.ChildProcess.prototype;
  childProcess.ChildProcess.prototype.spawn = function (options) {
    const [file, args] = redirected(options.file, (options.args ?? []).slice(1));
    return spawn.call(this, file === options.file ? options : { ...options, file, args: [file, ...args] });
  };
  for (const name of ["spawnSync", "execFileSync"]) {
    const original = childProcess[name];
    childProcess[name] = (file, ...rest) =>
      Array.isArray(rest[0]) ? original(...redirected(file, rest[0]), ...rest.slice(1)) : original(stubFor(file) ?? file, ...rest);
  }
  require("node:module").syncBuiltinESMExports();
}
