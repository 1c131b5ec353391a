import { CommanderError } from 'commander';
import { writeFile } from 'node:fs/promises';
import { messageOf, Refusal } from '../model/problems.js';
import type { Report } from '../report/report.js';
import { renderReport, terminationMessage } from '../report/summary.js';
import { printableLines } from '../report/text.js';
import type { ExitCode } from '../run/events.js';
import type { ApplyOptions } from '../run/options.js';
import { run } from '../run/run.js';
import { tuneEngine } from './engine.js';
import { observersFor } from './observers.js';
import { parseCommandLine, type Invocation } from './parse.js';

export async function main(args: string[]): Promise<ExitCode> {
  try {
    const invocation = parseCommandLine(args, process.env);
    if (invocation.command !== 'permissions') return await runAndReport(invocation);
    const { renderPermissions } = await import('./permissions.js');
    await print(process.stdout, await renderPermissions(invocation));
    return 0;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : 2;
    await complain(messageOf(error));
    return error instanceof Refusal ? 2 : 3;
  }
}

async function runAndReport(invocation: Invocation): Promise<ExitCode> {
  const { given } = invocation;
  const applies = given.dryRun === 'server' ? 'dry-run' : 'apply';
  const command = invocation.command === 'diff' ? 'diff' : applies;
  const observers = await observersFor(command, given);
  const report = await run(command, {
    ...optionsFrom(invocation),
    signal: stopSignal(),
    onEvent: (event) => {
      observers.onEvent(event);
      tuneEngine(event);
    },
  });

  const { terminationLog } = given;
  await Promise.all([
    observers.flush(),
    given.output === 'json'
      ? printJson(report)
      : print(process.stdout, renderReport(report, { colour: wantsColour() })),
    terminationLog &&
      writeFile(terminationLog, terminationMessage(report)).catch((error: unknown) =>
        observers.warn(`The termination log was not written: ${messageOf(error)}`),
      ),
  ]);
  // A text report ends with any other error, and JSON logs do.
  const isUntold = report.exitCode === 2 || (given.output === 'json' && process.stderr.isTTY);
  if (report.error && isUntold) await complain(report.error);
  return report.exitCode;
}

function optionsFrom({ policy, given }: Invocation): ApplyOptions {
  const { targetVersion, kubeconfig, context, chunkSize, prune, concurrency, qps, maxFailures, hold, wait } =
    given;
  return {
    ...{
      policy,
      targetVersion,
      kubeconfig,
      context,
      chunkSize,
      prune,
      concurrency,
      qps,
      maxFailures,
      hold,
      wait,
    },
    namespaces: given.namespace && [...new Set(given.namespace)],
    timeoutMs: given.timeout,
    requestTimeoutMs: given.requestTimeout,
    replaceConflicting: given.replaceConflicting,
    allowDeselect: given.allowDeselect,
  };
}

/** The first signal lets the run bind its successes and report. A second one ends it at once. */
function stopSignal(): AbortSignal {
  const stopper = new AbortController();
  for (const signal of ['SIGTERM', 'SIGINT']) {
    process.on(signal, () =>
      stopper.signal.aborted ? process.exit(3) : stopper.abort(`received ${signal}`),
    );
  }
  return stopper.signal;
}

function wantsColour(): boolean {
  const { NO_COLOR, FORCE_COLOR } = process.env;
  if (NO_COLOR) return false;
  return FORCE_COLOR ? FORCE_COLOR !== '0' : process.stdout.isTTY && process.stdout.hasColors();
}

/** One change to a line, and a batch at a time: as one string, a large report would double the run's memory. */
async function printJson({ changes, ...rest }: Report): Promise<void> {
  const BATCH = 1000;
  // JSON leaves some characters raw that steer a terminal. Spelled out, they parse to the same text.
  const write = (json: string): Promise<void> => print(process.stdout, printableLines(json));
  await write(`${JSON.stringify(rest, null, 2).slice(0, -2)},\n  "changes": [`);
  for (let start = 0; start < changes.length; start += BATCH) {
    const lines = changes.slice(start, start + BATCH).map((change) => `\n    ${JSON.stringify(change)}`);
    await write((start > 0 ? ',' : '') + lines.join(','));
  }
  await write(`${changes.length > 0 ? '\n  ' : ''}]\n}\n`);
}

function complain(message: string): Promise<void> {
  return print(process.stderr, `error: ${printableLines(message)}\n`);
}

function print(stream: NodeJS.WriteStream, text: string): Promise<void> {
  return new Promise((resolve) => stream.write(text, () => resolve()));
}
