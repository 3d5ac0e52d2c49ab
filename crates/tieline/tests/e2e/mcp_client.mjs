// The official MCP client on `tieline mcp`. It takes a call on each line of stdin, and prints what comes of it.
// Arguments: the SDK's folder, whether it shows forms, and the server's command line.
import { createInterface } from "node:readline";

const [sdk, forms, command, ...args] = process.argv.slice(2);
const { Client } = await import(`${sdk}/dist/esm/client/index.js`);
const { StdioClientTransport } = await import(`${sdk}/dist/esm/client/stdio.js`);
const { ElicitRequestSchema } = await import(`${sdk}/dist/esm/types.js`);

const print = (value) => console.log(JSON.stringify(value));
const client = new Client({ name: "an-editor", version: "1" }, { capabilities: forms === "true" ? { elicitation: {} } : {} });
let answerForm;
let running;
if (forms === "true") {
  client.setRequestHandler(ElicitRequestSchema, ({ params }) => {
    print({ form: params });
    return new Promise((resolve) => (answerForm = resolve));
  });
}
await client.connect(new StdioClientTransport({ command, args, env: process.env }));
print(await client.listTools());

for await (const line of createInterface({ input: process.stdin })) {
  const { call, form, abort } = JSON.parse(line);
  if (form) answerForm(form);
  if (abort) running.abort();
  if (call) {
    running = new AbortController();
    client
      .callTool(call, undefined, { signal: running.signal, onprogress: (progress) => print({ progress }) })
      .then((result) => print({ result }), (error) => print({ error: String(error) }));
  }
}
await client.close();
