apiVersion: apps/v1
kind: Deployment
metadata: {name: podmove, namespace: podmove}
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/name: podmove}
  template:
    metadata:
      labels: {app.kubernetes.io/name: podmove}
    spec:
      serviceAccountName: podmove
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: podmove}
      containers:
        - name: controller
          image: podmove-controller
          args:
            - --config=/etc/podmove/config.yaml
            - --lease-namespace=podmove
            - --metrics-address=:8080
            - --health-address=:8081
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
          readinessProbe:
            httpGet: {path: /readyz, port: health}
          resources:
            requests: {cpu: 100m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/podmove, readOnly: true}
      volumes:
        - name: config
          configMap: {name: podmove-config}
