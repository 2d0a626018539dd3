# The REST API shows a certificate that somebody else keeps in the Secret `site-http-tls`. With cert-manager:
#
#   apiVersion: cert-manager.io/v1
#   kind: Certificate
#   metadata: {name: site-http}
#   spec:
#     secretName: site-http-tls
#     issuerRef: {kind: ClusterIssuer, name: YOUR-CA}
#     dnsNames: [site-http.NAMESPACE.svc, search.example.com]
apiVersion: shoal.dev/v1
kind: SearchCluster
metadata:
  name: site
spec:
  security:
    httpCertificate: Provided
    networkPolicy:
      clients:
        - podSelector: {matchLabels: {app: storefront}}
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}
