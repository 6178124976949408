# A state-space model with a diagonal linear recurrence (the linear recurrent unit).
_target_: wmlab.models.networks.modules.ssm.StateSpaceModel
