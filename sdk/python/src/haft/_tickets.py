"""Tickets for the frameworks that ask before a tool runs."""

from __future__ import annotations

import hashlib
import json


def ticket_for(*identity: object) -> str:
    """A ticket that is the same in any process that resumes the same call."""
    return hashlib.sha256(json.dumps(identity, sort_keys=True, default=str).encode()).hexdigest()
