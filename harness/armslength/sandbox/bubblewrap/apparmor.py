"""Ubuntu 24.04 and later let only programs with an AppArmor profile use user namespaces."""

import os
from pathlib import Path

SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
REMEDY = """\
install Ubuntu's bwrap, with the AppArmor profile that lets it alone make namespaces:
  sudo apt install bubblewrap apparmor-profiles
  sudo cp -n /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/
  sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"""


def restricts_namespaces() -> bool:
    if os.geteuid() == 0:
        return False
    try:
        return SWITCH.read_text().strip() == "1"
    except OSError:
        return False
