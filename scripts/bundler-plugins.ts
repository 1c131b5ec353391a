// Loading is much of a short run. Each of these keeps a bundle from loading what a run does not use.
import type { Plugin } from 'esbuild';

const anyOf = (paths: string[]): RegExp => new RegExp(`^(${paths.join('|')})$`);

/** Puts a line of CommonJS in the place of each module that is imported. That line may require the real one. */
function standIn(name: string, filter: RegExp, exportsFor: (path: string) => string): Plugin {
  return {
    name,
    setup(bundler) {
      bundler.onResolve({ filter }, ({ path, kind, resolveDir }) =>
        kind === 'import-statement' ? { path, namespace: name, pluginData: resolveDir } : undefined,
      );
      bundler.onLoad({ filter: /./, namespace: name }, ({ path, pluginData }) => ({
        contents: `module.exports = ${exportsFor(path)};`,
        resolveDir: pluginData as string,
      }));
    },
  };
}

export const leftOut = (paths: string[]): Plugin => standIn('left-out', anyOf(paths), () => '{}');

/** An importer's view of a CommonJS module keeps its prototype, so that is where the proxy goes. */
export const loadedOnFirstUse = (packages: string[]): Plugin =>
  standIn(
    'on-first-use',
    anyOf(packages),
    (path) => `Object.create(new Proxy({}, { get: (_, name) => require('${path}')[name] }))`,
  );

/** To import one of Node's modules is to load all that it would load on demand, such as fetch for node:http. */
export const requiredBuiltIns = standIn('required', /^node:/, (path) => `require('${path}')`);

/** Takes each package from a file of its name beside the bundle. */
export const keptBeside = (packages: string[]): Plugin => ({
  name: 'kept-beside',
  setup: (bundler) =>
    bundler.onResolve({ filter: anyOf(packages) }, ({ path }) => ({ path: `./${path}.cjs`, external: true })),
});
