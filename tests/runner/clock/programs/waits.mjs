// Each kind of wait takes 600 s. It prints its name, and how long it took by the runtime's own clock.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { createServer, connect } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

const MS = 600_000;
const kinds = {
  beside_a_spinner: async () => {
    const spinner = setInterval(() => {}, 80);
    await sleep(MS);
    clearInterval(spinner);
  },
  timeout: () => sleep(MS),
  interval: () => new Promise((done) => {
    let ticks = 0;
    const timer = setInterval(() => ++ticks === 10 && done(clearInterval(timer)), MS / 10);
  }),
  atomics: () => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, MS),
  child: () => once(spawn("sleep", ["infinity"], { timeout: MS }), "exit"),
  blocking_child: () => spawnSync("sleep", ["infinity"], { timeout: MS }),
  socket: async () => {
    const server = createServer().listen(0, "127.0.0.1");
    await once(server, "listening");
    await once(connect(server.address().port, "127.0.0.1").setTimeout(MS), "timeout");
  },
};
for (const [name, wait] of Object.entries(kinds)) {
  const [began, beganOnWall] = [performance.now(), Date.now()];
  await wait();
  const took = performance.now() - began;
  console.log(name, Math.abs(took - (Date.now() - beganOnWall)) < 1000 ? Math.round(took / 1000) : -1);
}
process.exit(0);
