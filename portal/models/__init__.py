from portal.models.monitoring import Heartbeat, Tally, TallyMark

__all__ = ["Heartbeat", "Tally", "TallyMark"]
