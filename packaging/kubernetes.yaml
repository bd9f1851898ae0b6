# Three nodes, for clients in the same Kubernetes cluster at odradek:9092. Give the image the
# name under which you have pushed it. docs/containers.md says how to grow and shrink them.
apiVersion: v1
kind: Service
metadata:
  name: odradek-nodes
spec:
  clusterIP: None
  # No node is ready until they have found each other.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: odradek
  ports:
    - {name: kafka, port: 9092}
    - {name: controller, port: 9093}
---
apiVersion: v1
kind: Service
metadata:
  name: odradek
spec:
  selector:
    app.kubernetes.io/name: odradek
  ports:
    - {name: kafka, port: 9092}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: odradek
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: odradek
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: odradek
spec:
  serviceName: odradek-nodes
  replicas: 3
  # The first start needs all three at once. Updates still go one at a time.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: odradek
  template:
    metadata:
      labels:
        app.kubernetes.io/name: odradek
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: DoNotSchedule
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: odradek
      containers:
        - name: odradek
          image: odradek
          imagePullPolicy: IfNotPresent
          command:
            - bash
            - -ec
            - |
              host=`hostname -f`
              exec /etc/kafka/docker/run "KAFKA_NODE_ID=${HOSTNAME##*-}" \
                "KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://$host:9092,CONTROLLER://$host:9093"
          env:
            - {name: KAFKA_LISTENERS, value: "PLAINTEXT://:9092,CONTROLLER://:9093"}
            - {name: KAFKA_CONTROLLER_LISTENER_NAMES, value: CONTROLLER}
            - name: KAFKA_CONTROLLER_QUORUM_BOOTSTRAP_SERVERS
              value: odradek-0.odradek-nodes:9093,odradek-1.odradek-nodes:9093,odradek-2.odradek-nodes:9093
            - {name: KAFKA_HTTP_METRICS_LISTEN, value: ":9681"}
            - {name: ODRADEK_LOG_FORMAT, value: json}
          ports:
            - {name: kafka, containerPort: 9092}
            - {name: controller, containerPort: 9093}
            - {name: metrics, containerPort: 9681}
          # An update or an eviction takes the next node only once this one is back in sync.
          readinessProbe:
            httpGet: {path: /readyz, port: 9681}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: 9681}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 500m, memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/kafka/data}
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
