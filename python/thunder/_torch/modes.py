"""The modes that intercept operators, and how to get out from under them."""

import torch
from torch._C import DisableTorchFunction
from torch._dispatch.python import enable_python_dispatcher, no_python_dispatcher
from torch.amp.autocast_mode import _enter_autocast as enter_autocast
from torch.amp.autocast_mode import _exit_autocast as exit_autocast
from torch.utils._python_dispatch import TorchDispatchMode, is_in_torch_dispatch_mode
from torch.utils._python_dispatch import _disable_current_modes as disable_dispatch_modes

DisableAutocast = torch._C._DisableAutocast
is_transformed = torch._C._are_functorch_transforms_active
count_function_modes = torch._C._len_torch_function_stack
# Not a context manager. A traced graph calls it where the model switches gradients.
set_grad_enabled = torch._C._set_grad_enabled
