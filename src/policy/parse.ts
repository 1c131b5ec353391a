import { count, Refusal } from '../model/problems.js';
import { tektonMistakesIn } from '../tekton/checks.js';
import { assemble } from './assemble.js';
import { mistakesIn } from './checks.js';
import { Documents, type Complaint } from './documents.js';
import { slotsIn } from './entries.js';
import { validate } from './explain.js';
import { hasVersion } from './placeholders.js';
import type { Mistake, Policy } from './policy.js';
import { policySchema } from './schema.js';
import { readSource, type TextSource } from './source.js';

const MOST_COMPLAINTS = 20;

/** Reads and checks a policy. A refusal has a line for each problem: `file:line:column: What is wrong. The mend.` */
export async function parsePolicy(source: TextSource): Promise<Policy> {
  const { title, text } = await readSource(source);
  const documents = new Documents(text);
  if (documents.complaints.length > 0) throw refusal(title, documents, documents.complaints);

  const assembly = assemble(documents.values);
  const refuse = (mistakes: Mistake[]): Refusal =>
    refusal(
      title,
      documents,
      mistakes.map(({ path, inKey, message }) => ({
        offset: documents.offsetOf('input' in assembly ? assembly.originOf(path) : path, inKey),
        message,
      })),
    );
  if ('message' in assembly) throw refuse([assembly]);

  const result = validate(policySchema, assembly.input);
  if ('mistakes' in result) throw refuse(result.mistakes);
  const policy = result.value;
  const mistakes = [...mistakesIn(policy), ...tektonMistakesIn(policy)];
  if (mistakes.length > 0) throw refuse(mistakes);

  const usesVersion = policy.tekton !== undefined || slotsIn(policy).some((slot) => hasVersion(slot.text));
  return { ...policy, text, usesVersion };
}

function refusal(title: string, documents: Documents, complaints: Complaint[]): Refusal {
  const lineOf = ({ offset, message }: Complaint): string =>
    `${title}:${documents.lineAndColumn(offset)}: ${message}`;
  // A mistake under an anchor is found again at each alias.
  const lines = [...new Set(complaints.toSorted((a, b) => a.offset - b.offset).map(lineOf))];
  const rest = lines.splice(MOST_COMPLAINTS).length;
  return new Refusal(
    [...lines, ...(rest > 0 ? [`${title}: And ${count(rest, 'more problem')}.`] : [])].join('\n'),
  );
}
