"""Starts moto with the testbed's images and two repairs. It takes the arguments of `moto_server`."""

import os
from pathlib import Path
from typing import Any

# moto reads this as it is imported.
os.environ["MOTO_AMIS_PATH"] = str(Path(__file__).with_name("images.json"))

from moto.ec2.models.launch_templates import LaunchTemplate, LaunchTemplateVersion
from moto.ec2.utils import parse_user_data
from moto.server import main

create_version = LaunchTemplate.create_version


def create_usable_version(
    template: LaunchTemplate, data: dict[str, Any], description: str
) -> LaunchTemplateVersion:
    """moto 5.2.7 parses only the first version's user-data, and starts no instance from a later one."""
    if template.versions:
        data["UserData"] = parse_user_data(data.get("UserData"))
    return create_version(template, data, description)


LaunchTemplate.create_version = create_usable_version
# moto goes on reporting the tags that a template was created with.
LaunchTemplate.tags = property(LaunchTemplate.get_tags, lambda *_: None)
main()
