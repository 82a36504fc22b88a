// Runs oidc-provider on loopback for a test: node provider.mjs DIR_OF_NODE_MODULES PORT REDIRECT_URI
// Whoever is typed in as NAME+GROUP is signed in. "stray" gets an ID token that is meant for another client.
import { generateKeyPairSync, sign } from 'node:crypto';
import { createRequire } from 'node:module';

const [modules, port, redirect] = process.argv.slice(2);
const { default: Provider } = await import(createRequire(modules + '/').resolve('oidc-provider'));
const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });

const provider = new Provider(`http://127.0.0.1:${port}`, {
  clients: [{ client_id: 'vitals', client_secret: 'only-for-tests', redirect_uris: [redirect] }],
  jwks: { keys: [privateKey.export({ format: 'jwk' })] },
  claims: { email: ['email', 'email_verified'], profile: ['name'], groups: ['groups'] },
  features: { devInteractions: { enabled: false } }, // its pages fetch fonts
  renderError: (ctx, out) => { ctx.body = out; },
  findAccount: (_, sub) => {
    const [name, ...groups] = sub.split('+');
    return { accountId: sub, claims: () => ({ sub, email: `${name}@example.com`, email_verified: true, groups }) };
  },
});

provider.use(async (ctx, next) => {
  if (!ctx.path.startsWith('/interaction/')) {
    await next();
    if (ctx.body?.id_token) ctx.body.id_token = readdress(ctx.body.id_token);
    return;
  }
  const accountId = ctx.query.login;
  if (!accountId) {
    ctx.body = '<form><input name="login"><button>Sign in at the provider</button></form>';
    return;
  }
  const grant = new provider.Grant({ accountId, clientId: 'vitals' });
  grant.addOIDCScope((await provider.interactionDetails(ctx.req, ctx.res)).params.scope);
  const result = { login: { accountId }, consent: { grantId: await grant.save() } };
  ctx.redirect(await provider.interactionResult(ctx.req, ctx.res, result));
});

function readdress(token) {
  const [header, payload] = token.split('.');
  const claims = JSON.parse(Buffer.from(payload, 'base64url'));
  if (!claims.sub.startsWith('stray')) return token;
  const signed = `${header}.${Buffer.from(JSON.stringify({ ...claims, aud: 'another' })).toString('base64url')}`;
  return `${signed}.${sign('sha256', Buffer.from(signed), privateKey).toString('base64url')}`;
}

provider.listen(port, '127.0.0.1', () => console.log('ready'));
process.stdin.resume().on('end', () => process.exit());
