// Written by `ensemble setup`, which replaces or removes this file.
// It only translates: every decision is made by `ensemble hook pi`.
import { execFile } from "node:child_process";
import { existsSync, readdirSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const { program, hasMcp } = { program: null, hasMcp: null };
const TIMEOUT = 60_000;

// Never rejects, since a handler that throws would block the agent's tool call.
function run(ctx, args, input, options) {
  return new Promise((done) => {
    const env = { ...process.env, PI_SESSION_ID: ctx.sessionManager.getSessionId() };
    const child = execFile(program, args, { cwd: ctx.cwd, env, ...options }, (error, out, errors) =>
      done({ error, out, errors }),
    );
    child.stdin.on("error", () => {}).end(input);
  }).catch((error) => ({ error, out: "", errors: "" }));
}

function payload(ctx, event, fields) {
  const session_id = ctx.sessionManager.getSessionId();
  return JSON.stringify({ hook_event_name: event, session_id, cwd: ctx.cwd, ...fields });
}

function absolute(path, cwd) {
  if (path.startsWith("file://")) return fileURLToPath(path);
  return resolve(cwd, path.replace(/^~(?=\/|$)/, homedir));
}

// When there is no such file, Pi's `edit` takes one whose apostrophes, spaces or accents differ.
function onDisk(path) {
  if (existsSync(path)) return path;
  const plain = (name) => name.normalize().replace(/\u2019/g, "'").replace(/\s/g, " ");
  const [folder, name] = [onDisk(dirname(path)), basename(path)];
  try {
    const alike = readdirSync(folder).filter((found) => plain(found) === plain(name));
    return join(folder, alike.includes(name) ? name : (alike[0] ?? name));
  } catch {
    return path;
  }
}

function show(ctx, text, level) {
  if (ctx.hasUI) ctx.ui.notify(text, level);
  else console.error(text);
}

function commandLine(typed) {
  const quoted = /"([^"]*)"(?!\S)|'([^']*)'(?!\S)|\S+/g;
  const words = [...typed.matchAll(quoted)].map((found) => found[1] ?? found[2] ?? found[0]);
  // As in pi-ensemble, these two take the agent's name with no flag.
  if (["init", "inbox"].includes(words[0]) && /^\w/.test(words[1] ?? "")) {
    words.splice(1, 0, "--agent");
  }
  return words.length ? words : ["status"];
}

const message = (content) => ({ customType: "ensemble", content, display: true });

export default function (pi) {
  const warnings = new Map(); // by tool call, until its result comes
  let welcome, waker, wasBlocked, hasFailed;

  async function hook(ctx, event, fields) {
    const input = payload(ctx, event, fields);
    const { error, out } = await run(ctx, ["hook", "pi"], input, { timeout: TIMEOUT });
    try {
      if (error) throw error;
      const reply = JSON.parse(out || "{}");
      if (reply.systemMessage) show(ctx, reply.systemMessage, "warning");
      return { ...reply, ...reply.hookSpecificOutput };
    } catch {
      const warning = "ensemble: the edit guard is not working; run `ensemble setup pi` again.";
      if (!hasFailed) show(ctx, warning, "warning");
      hasFailed = true;
      return {};
    }
  }

  async function awaitMail(ctx) {
    if (!ctx.hasUI || waker) return;
    const { signal } = (waker = new AbortController());
    const { out } = await run(ctx, ["hook", "pi", "--wake"], payload(ctx, "Stop"), { signal });
    if (signal.aborted) return;
    waker = undefined;
    if (!out) return;
    const content = [welcome, out.trim()].filter(Boolean).join("\n");
    welcome = undefined;
    pi.sendMessage(message(content), { triggerTurn: true, deliverAs: "followUp" });
  }

  async function start(ctx, source) {
    welcome = (await hook(ctx, "SessionStart", { source })).additionalContext;
    if (!welcome) return; // there is no ledger here
    if (hasMcp) {
      const env = { PI_SESSION_ID: ctx.sessionManager.getSessionId() };
      pi.registerMcpServer("ensemble", { command: program, args: ["mcp"], env, exposure: "direct" });
    }
    awaitMail(ctx);
  }

  pi.on("session_start", (event, ctx) => start(ctx, event.reason));

  pi.on("session_shutdown", async (_, ctx) => {
    waker?.abort();
    waker = undefined;
    await hook(ctx, "SessionEnd");
  });

  pi.on("before_agent_start", async (_, ctx) => {
    const notice = (await hook(ctx, "UserPromptSubmit")).additionalContext;
    const content = [...new Set([...(welcome?.split("\n") ?? []), notice])].filter(Boolean);
    welcome = undefined;
    if (content.length) return { message: message(content.join("\n")) };
  });

  pi.on("tool_call", async ({ toolName, toolCallId, input }, ctx) => {
    if (!["edit", "write"].includes(toolName)) return;
    const path = absolute(input.path, ctx.cwd);
    const tool_input = { file_path: toolName === "edit" ? onDisk(path) : path };
    const reply = await hook(ctx, "PreToolUse", { tool_name: "Edit", tool_input });
    if (reply.permissionDecision) return { block: true, reason: reply.permissionDecisionReason };
    warnings.set(toolCallId, reply.additionalContext);
  });

  pi.on("tool_result", async ({ toolCallId, content }, ctx) => {
    const texts = [warnings.get(toolCallId), (await hook(ctx, "PostToolUse")).additionalContext];
    warnings.delete(toolCallId);
    const added = texts.filter(Boolean).map((text) => ({ type: "text", text }));
    if (added.length) return { content: [...content, ...added] };
  });

  pi.on("agent_before_settle", async ({ entries, outcome }, ctx) => {
    if (outcome !== "completed") return;
    const { reason } = await hook(ctx, "Stop", { stop_hook_active: wasBlocked });
    wasBlocked = Boolean(reason);
    if (!reason) return;
    return { continue: true, entries: [...entries, { type: "custom_message", ...message(reason) }] };
  });

  pi.on("agent_settled", (_, ctx) => {
    wasBlocked = false;
    awaitMail(ctx);
  });

  pi.registerCommand("ensemble", {
    description: "Claims, mail and notes shared with other agents; /ensemble help lists commands",
    async handler(typed, ctx) {
      const words = commandLine(typed ?? "");
      const { error, out, errors } = await run(ctx, words, "", { timeout: TIMEOUT });
      const text = (out + errors).trim() || (error && !Number.isInteger(error.code) && error.message);
      show(ctx, text || "Nothing to show.", error && errors ? "error" : "info");
      if (words[0] === "init" && !error) await start(ctx, "resume");
    },
  });
}
