package api

func scramRows() []spec { return nil }
