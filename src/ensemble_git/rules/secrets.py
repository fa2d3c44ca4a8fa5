"""History is permanent, so text that looks like a credential is refused before it is written."""

import re

from ensemble_git.errors import InvalidInput

# A form is compiled only when its marker is present: most text compiles none.
_FORMS = (
    ("a private key", "PRIVATE KEY", r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"),
    ("a private key", "PuTTY-User-Key", r"PuTTY-User-Key-File-\d: "),
    ("an age secret key", "AGE-SECRET-KEY-1", r"AGE-SECRET-KEY-1[A-Z0-9]{50}"),
    ("an AWS access key", "IA", r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    ("an AWS secret key", "_", r"(?i)aws_secret_access_key\W{1,6}[A-Za-z0-9/+]{40}"),
    ("a GitHub token", "gh", r"\bgh[pousr]_[A-Za-z0-9]{36}"),
    ("a GitHub token", "github_pat_", r"\bgithub_pat_\w{40}"),
    ("a GitLab token", "gl", r"\bgl(?:pat|dt|rt|ptt)-[\w-]{20}"),
    ("a Slack token", "xox", r"\bxox[abeprs]-\d[A-Za-z0-9-]{15}"),
    (
        "a Slack webhook",
        "hooks.slack.com",
        r"hooks\.slack\.com/services/T\w{6,14}/B\w{6,14}/\w{20}",
    ),
    ("an API key", "sk-", r"\bsk-(?:(?:ant|proj|svcacct|admin|or)-[\w-]{32}|[A-Za-z0-9]{32})"),
    ("a Stripe key", "k_live_", r"\b[sr]k_live_[A-Za-z0-9]{20}"),
    ("a Google API key", "AIza", r"\bAIza[\w-]{35}"),
    ("a Google OAuth token", "ya29.", r"\bya29\.[\w-]{40}"),
    ("an npm token", "npm_", r"\bnpm_[A-Za-z0-9]{36}"),
    ("a PyPI token", "pypi-", r"\bpypi-AgE[\w-]{50}"),
    ("a Hugging Face token", "hf_", r"\bhf_[A-Za-z0-9]{34}"),
    ("a SendGrid key", "SG.", r"\bSG\.[\w-]{22}\.[\w-]{43}"),
    ("a JSON web token", ".eyJ", r"[\w-]{10}\.eyJ[\w-]{8,4096}\.[\w-]{16}"),
    # Placeholders and short passwords, as in a local test database, pass.
    ("a URL with a password", "://", r"://[^\s/:@]{0,64}:[^\s/@$<{*]{12,256}@\w"),
)


def refuse_secrets(text: str) -> None:
    for name, marker, form in _FORMS:
        if marker in text and (found := re.search(form, text)):
            line = text.count("\n", 0, found.start()) + 1
            raise InvalidInput(
                f"line {line} of the text looks like {name}; nothing was written",
                "history is permanent, so say where the secret is kept instead "
                "(--allow-secret is for a false alarm)",
            )
