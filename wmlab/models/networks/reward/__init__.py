"""`model=actor_critic`: a recurrent network that learns from reward, by advantage actor-critic."""
