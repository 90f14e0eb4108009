import { readFileSync } from "node:fs";
import { acp, defineFlow } from "acpx/flows";

// One turn for each open box that is not in a code fence, one after another.
const plan = readFileSync("TODO.md", "utf8").replace(/^```[\s\S]*?^```/gm, "");
const tasks = [...plan.matchAll(/^- \[ \] (.+)$/gm)].map((match) => match[1]);

export default defineFlow({
  name: "tasks",
  startAt: "step0",
  nodes: Object.fromEntries(tasks.map((task, index) => [`step${index}`, acp({ prompt: () => task })])),
  edges: tasks.slice(1).map((_, index) => ({ from: `step${index}`, to: `step${index + 1}` })),
});
