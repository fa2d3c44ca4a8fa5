// For `omit-pi-documentation`. Pi has no flag for it.
export default function (pi) {
  pi.on("before_agent_start", ({ systemPrompt }) => ({
    systemPrompt: systemPrompt.replace(/<docs>\nPi documentation[^]*?<\/docs>\s*/, ""),
  }));
}
