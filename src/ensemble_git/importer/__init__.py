"""Bringing in a pi-ensemble folder: `folder` reads it, `plan` orders it, `carry` records it."""
