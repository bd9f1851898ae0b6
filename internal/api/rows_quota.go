package api

func quotaRows() []spec { return nil }
