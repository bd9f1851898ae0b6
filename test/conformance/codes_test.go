package conformance

// The protocol's error codes.
const (
	unknownServerError         = -1
	none                       = 0
	offsetOutOfRange           = 1
	corruptMessage             = 2
	unknownTopicOrPartition    = 3
	notLeaderOrFollower        = 6
	requestTimedOut            = 7
	messageTooLarge            = 10
	coordinatorLoadInProgress  = 14
	notCoordinator             = 16
	invalidTopic               = 17
	recordListTooLarge         = 18
	invalidRequiredAcks        = 21
	invalidTimestamp           = 32
	unsupportedVersion         = 35
	topicAlreadyExists         = 36
	invalidPartitions          = 37
	invalidReplicationFactor   = 38
	invalidReplicaAssignment   = 39
	invalidConfig              = 40
	invalidRequest             = 42
	policyViolation            = 44
	outOfOrderSequence         = 45
	invalidProducerEpoch       = 47
	transactionalIDAuthFailed  = 53
	fetchSessionNotFound       = 70
	invalidFetchSessionEpoch   = 71
	topicDeletionDisabled      = 73
	fencedLeaderEpoch          = 74
	unknownLeaderEpoch         = 75
	unsupportedCompressionType = 76
	invalidRecord              = 87
	unknownTopicID             = 100
	inconsistentTopicID        = 103
	fetchSessionTopicIDError   = 106
	mismatchedEndpointType     = 114
	unsupportedEndpointType    = 115
	rebootstrapRequired        = 129
)
