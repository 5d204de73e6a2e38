# Generated from proto/ by `scripts/python.sh generate`. Do not edit.
