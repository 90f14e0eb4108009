// Which MCP tools an attempt really had, by the replies of its MCP servers.

import { badge, h, table } from "./dom.js";

export function toolCatalogue(attempt) {
  return attempt?.mcpServers && [h("h4", "MCP servers"), attempt.mcpServers.map(server)];
}

function server({ name, status, cause, toolCount, tools, toolsTruncated }) {
  const title = [h("b", name), " ", status === "failed" ? [badge("failed"), ` ${cause}`] : toolCount === null ? h("span.gap", "the agent has not asked for its tools") : `${toolCount} tool${toolCount === 1 ? "" : "s"}`];
  if (!tools?.length) return h("p.server", title, toolCount > 0 && !tools && h("span.quiet", " (a later attempt has the list)"));
  const rows = tools.map((tool) => [h("code", tool.name), [tool.description, tool.cut && "…"]]);
  return h("details.server", h("summary", title, toolsTruncated && `, of which ${tools.length} are listed`), table(["Tool", "Description"], rows));
}
