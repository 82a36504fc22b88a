import assert from 'node:assert';
import { randomUUID } from 'node:crypto';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { NodeStreamableHTTPServerTransport, toNodeHandler } from '@modelcontextprotocol/node';
import { McpServer, createMcpHandler, inputRequired } from '@modelcontextprotocol/server';
import { z } from 'zod';
import { fumbles, loops, stage } from './stage.mjs';

const says = (text) => ({ content: [{ type: 'text', text }] });
const destroys = {
  inputSchema: z.object({ id: z.string(), dryRun: z.boolean().optional() }),
  annotations: { destructiveHint: true },
};

function projects() {
  const server = new McpServer({ name: 'projects', version: '1' });
  server.registerTool('projects', { annotations: { readOnlyHint: true } }, () => says('apollo'));
  server.registerTool('retire_project', destroys, () => says('retired'));
  server.registerTool('close_account', destroys, ({ id }, ctx) => {
    const answer = ctx.mcpReq.inputResponses?.sure;
    if (!answer) {
      const requestedSchema = z.object({ confirm: z.boolean() });
      return inputRequired({ inputRequests: { sure: inputRequired.elicit({ message: `Close ${id}?`, requestedSchema }) } });
    }
    if (id.startsWith('locked')) throw new Error('locked');
    return says(answer.content?.confirm ? 'closed' : 'left open');
  });
  return server;
}

const stateless = toNodeHandler(createMcpHandler(projects, { legacy: 'reject' }));
const sessions = new Map();

async function handler(request, response) {
  if (request.headers['mcp-protocol-version'] >= '2026') return stateless(request, response);
  let transport = sessions.get(request.headers['mcp-session-id']);
  if (!transport) {
    transport = new NodeStreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => sessions.set(id, transport),
    });
    await projects().connect(transport);
  }
  await transport.handleRequest(request, response);
}

await stage(handler, async (version, url) => {
  const as = async (name, play) => {
    const client = new Client({ name, version: '1.2.3' }, {
      capabilities: { elicitation: { form: {} } },
      versionNegotiation: version >= '2026' ? { mode: { pin: version } } : undefined,
    });
    client.setRequestHandler('elicitation/create', ({ params }) => (
      { action: 'accept', content: { confirm: !params.message.includes('precious') } }));
    const transport = new StreamableHTTPClientTransport(new URL('/mcp', url));
    await client.connect(transport);
    assert.equal(transport.protocolVersion, version);
    await client.listTools();
    await play(async (want, tool, args) => {
      assert.equal((await client.callTool({ name: tool, arguments: args })).content[0].text, want);
    });
    await transport.terminateSession();
    await client.close();
  };
  await as('looper', async (call) => {
    for (let i = 0; i < loops; i++) await call('retired', 'retire_project', { id: `${i}` });
  });
  await as('reader', async (call) => {
    for (let i = 0; i < loops; i++) await call('apollo', 'projects');
  });
  await as('fumbler', async (call) => {
    for (let i = 0; i < fumbles; i++) await call('locked', 'close_account', { id: `locked-${i}` });
  });
  await as('careful', async (call) => {
    await call('retired', 'retire_project', { id: '7', dryRun: true });
    await call('left open', 'close_account', { id: 'precious' });
    for (const id of ['a', 'b', 'a']) await call('closed', 'close_account', { id });
  });
});
