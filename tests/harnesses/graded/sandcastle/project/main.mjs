import { run, claudeCode } from "@ai-hero/sandcastle";
import { noSandbox } from "@ai-hero/sandcastle/sandboxes/no-sandbox";

await run({
  agent: claudeCode("claude-opus-4-8"),
  sandbox: noSandbox(),
  promptFile: "prompt.md",
  maxIterations: 5,
});
