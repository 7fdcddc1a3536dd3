"""The paths and the user, which are the same in every sandbox and every arm."""

WORKSPACE = "/workspace"
HOME = "/home/agent"
AGENT_FILES = "/agent"
AGENT_BUILD = "/opt/agent"
PACKAGES = "/opt/packages"
DECLARED = "/opt/declared"  # the packages that layers declare
ROOT_NODE_MODULES = "/node_modules"  # where Node looks last, from any folder
INSTALL_CACHE = "/opt/cache"
SOURCES = "/source"
USER_ID = 1000
