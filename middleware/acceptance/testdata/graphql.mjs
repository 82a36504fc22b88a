import assert from 'node:assert';
import { buildSchema } from 'graphql';
import { createHandler } from 'graphql-http/lib/use/http';
import { fumbles, loops, stage } from './stage.mjs';

const schema = buildSchema(`
  input AccountDeleteInput { id: ID!, confirmationToken: String }
  type AccountDeletePayload { confirmationToken: String }
  type Query { deletedProjects: [ID!]! }
  type Mutation {
    deleteProject(id: ID!, dryRun: Boolean): Boolean!
    accountDelete(input: AccountDeleteInput!): AccountDeletePayload
  }`);

let deleted = 0;
const rootValue = {
  deletedProjects: () => [],
  deleteProject({ id, dryRun }) {
    if (id === 'missing') throw new Error('no such project');
    deleted += dryRun ? 0 : 1;
    return true;
  },
  accountDelete({ input: { id, confirmationToken } }) {
    if (!confirmationToken) return { confirmationToken: `ct_${id}` };
    if (id.startsWith('locked')) throw new Error('locked');
    return {};
  },
};

await stage(createHandler({ schema, rootValue }), async (variant, url) => {
  const send = async (agent, query, variables) => {
    const reply = await fetch(`${url}/graphql`, {
      method: 'POST',
      headers: { 'Content-Type': 'application/json', Accept: 'application/json', 'X-Agent-ID': agent },
      body: JSON.stringify({ query, variables }),
    });
    assert.equal(reply.status, 200);
    return reply.json();
  };
  const ask = async (agent, input) => send(agent,
    'mutation ($input: AccountDeleteInput!) { accountDelete(input: $input) { confirmationToken } }', { input });
  const confirm = async (agent, id) => ask(agent, { id, ...(await ask(agent, { id })).data.accountDelete });

  deleted = 0;
  if (variant === 'aliased') {
    // The error wipes out all the data, after the deletions before it and before the one that follows.
    const ids = [...Array(loops).keys(), 'missing', 'spared'];
    const fields = ids.map((id) => `list_${id}: deleteProject(id: "${id}")`).join(' ');
    assert.equal((await send('looper', `mutation ListProjects { ...all } fragment all on Mutation { ${fields} }`)).data, null);
  } else {
    for (let id = 0; id < loops; id++) await send('looper', 'mutation Tidy($id: ID!) { deleteProject(id: $id) }', { id });
  }
  for (let i = 0; i < loops; i++) await send('reader', 'query DeleteAll { deletedProjects }');
  for (let i = 0; i < fumbles; i++) assert.ok((await confirm('fumbler', `locked-${i}`)).errors);
  await send('careful', 'mutation { deleteProject(id: 7, dryRun: true) }');
  await ask('careful', { id: 'precious' });
  for (const id of ['a', 'b', 'c']) await confirm('careful', id);
  assert.equal(deleted, loops);
});
