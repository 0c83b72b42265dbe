# GNU General Public License v3.0+ (see LICENSE or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: _round
short_description: Begin a round of a fleet's clusters
description: An action that is private to the collection. It may change in any release.
author: The keelson.k3s maintainers (!UNKNOWN)
"""

EXAMPLES = r"""
[]  # only the collection itself calls it
"""
