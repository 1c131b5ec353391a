import { Refusal } from '../model/problems.js';
import { quoted } from './names.js';
import type { Policy } from './policy.js';
import type { TextSource } from './source.js';

export type PolicySource = { preset: 'tekton' } | TextSource;

export async function loadPolicy(source: PolicySource): Promise<Policy> {
  if ('preset' in source) return preset(source.preset);
  const { parsePolicy } = await import('./parse.js');
  return parsePolicy(source);
}

/** Written out, which spares a run from loading the parser. */
function preset(name: string): Policy {
  if (name !== 'tekton') throw new Refusal(`There is no preset ${quoted(name)}. The only one is tekton.`);
  const text = 'name: tekton\ntekton: {}\n';
  return { name, text, usesVersion: true, namespaces: {}, resources: [], remove: [], tekton: {} };
}
