"""The `k3s_` variables that the code reads, found in the code itself."""

import re
from functools import cache

from ansible_collections.keelson.k3s.plugins.plugin_utils.features import registry as features
from ansible_collections.keelson.k3s.plugins.plugin_utils.features.host import options

from tests.lab.base import CHECKOUT

# Read by one playbook each, and so in no role's spec.
PLAYBOOK_ONLY = {
    *("k3s_airgap_architectures", "k3s_airgap_from", "k3s_export_path", "k3s_remove", "k3s_reset_confirm"),
    *("k3s_verify", "k3s_verify_image", "k3s_verify_skip", "k3s_reboot"),
    *("k3s_status_fail_on", "k3s_status_path", "k3s_diagnose_path"),
    *("k3s_backup_to", "k3s_backup_passphrase", "k3s_backup_keep", "k3s_backup_s3", "k3s_backup_unencrypted"),
    *("k3s_restore_from", "k3s_restore_confirm", "k3s_restore_over_other_cluster"),
}
_NAME = r"\bk3s_(?!common_|addon\b)[a-z0-9_]+"


def _matches(pattern, *globs):
    paths = (path for glob in globs for path in CHECKOUT.glob(glob))
    return {found for path in paths for found in re.findall(pattern, path.read_text(), re.DOTALL)}


@cache
def in_templates(*globs):
    expressions = _matches(r"\{\{.*?\}\}", *globs)
    looked_up = _matches(f"'(?:given|of_host)', '({_NAME})'", *globs)
    return looked_up | {name for each in expressions for name in re.findall(_NAME, re.sub(r"'[^']*'", "", each))}


@cache
def in_addons():
    """Those that the plan takes by name from a host's variables."""
    # Of the registry only the whole names, since it also lists how names begin.
    globs = ("features/[!r]*.py", "features/[!r]*/*.py", "features/rancher/plan.py", "features/registries/*.py")
    named = _matches(f'"({_NAME})"', *(f"plugins/plugin_utils/{glob}" for glob in globs))
    named |= {name for feature in features.FEATURES for name in feature.names}
    return named - {"k3s_registr", "k3s_waive"} | {f"k3s_{key}" for key in options._READERS}


def everywhere():
    return in_templates("playbooks/*.yml", "roles/*/tasks/*.yml", "roles/*/vars/*.yml") | in_addons()
