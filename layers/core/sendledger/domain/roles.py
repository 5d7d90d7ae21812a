from typing import Literal, get_args

Role = Literal["sender", "support", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)
