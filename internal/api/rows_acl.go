package api

func aclRows() []spec { return nil }
